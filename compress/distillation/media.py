"""Endless fresh images and sounds for the teacher to answer, made from the user's."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from compress.data.examples import NO_LABEL, Examples
from compress.data.media import temporary_file
from compress.distillation.augmentation import UNCHANGED, Random, Row
from compress.model.checkpoint import Checkpoint
from edge_runtime.media import read_image, read_sound
from edge_runtime.text import Text
from edge_runtime.vision import resize

CACHED_FILES = 2048
SMALLEST_CROP, BLENDED = 0.45, 0.3
MOST_JOINED, SPEEDS = 4, (0.9, 1.1)


class ImageAugmenter:
    """Crops, mirrors and tints an image, and blends some with another. One of text is only tinted."""

    def __init__(self, teacher: Checkpoint, examples: Examples) -> None:
        self._encoder: Any = teacher.interface.encoder
        self._examples, self._distorted = examples, _tinted if teacher.interface.writes else _distorted
        self._pixels = lru_cache(CACHED_FILES)(lambda file: self._encoder.pixels(read_image(file)))

    def rows(self, tokens: int, *seed: int) -> list[Row]:
        random = np.random.default_rng(seed)
        return [self._vary(random) for _ in range(-(-tokens // self._encoder.max_length))]

    def prompts(self, tokens: int, *seed: int) -> list[np.ndarray]:
        random, files = np.random.default_rng(seed), self._examples.texts
        picked = random.integers(len(files), size=-(-tokens // self._encoder.max_length))
        return [self._distorted(self._pixels(files[index]), random) for index in picked]

    def perturbed(self, text: Text, random: Random, keep_first: bool) -> Text:
        return temporary_file(self._distorted(self._pixels(text), random))

    def _vary(self, random: Random) -> Row:
        texts, labels = self._examples.texts, self._examples.labels
        first, second = random.integers(len(texts), size=2)
        if random.random() < UNCHANGED:
            label = NO_LABEL if labels is None else int(labels[first])
            return Row(self._encoder.row(self._pixels(texts[first])), label)
        pixels = _distorted(self._pixels(texts[first]), random)
        if random.random() < BLENDED:
            share = random.uniform(0.1, 0.5)
            pixels = ((1 - share) * pixels + share * _distorted(self._pixels(texts[second]), random)).astype(np.uint8)
        return Row(self._encoder.row(pixels))


def _distorted(pixels: np.ndarray, random: Random) -> np.ndarray:
    size = pixels.shape[:2]
    shares = np.minimum(random.uniform(SMALLEST_CROP, 1) * random.uniform(0.85, 1.15, 2), 1)
    height, width = np.ceil(shares * size).astype(int)
    top, left = random.integers(np.subtract(size, (height, width)) + 1)
    part = resize(pixels[top : top + height, left : left + width][:, :: random.choice([1, -1])], size, size, "bilinear")
    return _tinted(part, random)


def _tinted(pixels: np.ndarray, random: Random) -> np.ndarray:
    return (pixels * random.uniform(0.8, 1.2) * random.uniform(0.95, 1.05, 3)).clip(0, 255).astype(np.uint8)


class SoundAugmenter:
    """Joins a few recordings, at another speed and loudness, over some noise."""

    def __init__(self, teacher: Checkpoint, examples: Examples) -> None:
        self._encoder: Any = teacher.interface.encoder
        self._files = examples.texts
        self._samples = lru_cache(CACHED_FILES // 8)(lambda file: read_sound(file, self._encoder.rate))

    def prompts(self, tokens: int, *seed: int) -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        for _ in range(-(-tokens // self._encoder.max_length)):
            picked = random.integers(len(self._files), size=random.integers(1, MOST_JOINED + 1))
            yield np.concatenate([self._distorted(self._files[index], random) for index in picked])

    def perturbed(self, text: Text, random: Random, keep_first: bool) -> Text:
        return temporary_file(self._distorted(text, random), self._encoder.rate)

    def _distorted(self, file: Text, random: Random) -> np.ndarray:
        samples, rate = self._samples(file), self._encoder.rate
        start = random.integers(max(len(samples) - self._encoder.window, 0) + 1)
        samples = read_sound(samples[start : start + self._encoder.window], rate, round(rate * random.uniform(*SPEEDS)))
        noise = random.normal(0, np.abs(samples).max(initial=0) * 10 ** random.uniform(-3.5, -1.8), len(samples))
        return (random.uniform(0.3, 1) * (samples + noise)).astype(np.float32)

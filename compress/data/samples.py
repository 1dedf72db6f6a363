"""Inputs for when there is no data, and so that a bundle never quotes the user's."""

from importlib.resources import files
from itertools import cycle, islice

import numpy as np


def own_sentences() -> list[str]:
    return files("compress.data").joinpath("sentences.txt").read_text(encoding="utf-8").splitlines()


def own_passages(sentences: int) -> list[tuple[str, str]]:
    """Return pairs of a few words to look for and a passage. Every other passage holds those words."""
    lines = own_sentences()
    passages = [" ".join(lines[(start + n) % len(lines)] for n in range(sentences)) for start in range(len(lines))]
    return [(" ".join(line.split()[:5]) + "?", passages[at - at % 2 * sentences]) for at, line in enumerate(lines)]


def own_images(count: int = 12, side: int = 256) -> list[np.ndarray]:
    """Return parts of scikit-learn's two photographs. Drawn images do not raise the outliers that real ones do."""
    from sklearn.datasets import load_sample_images

    random, images = np.random.default_rng(0), []
    for photograph in islice(cycle(load_sample_images().images), count):
        top, left = random.integers(np.subtract(photograph.shape[:2], side))
        images.append(photograph[top : top + side, left : left + side].copy())
    return images


def own_sounds(rate: int, count: int = 4, seconds: int = 3) -> list[np.ndarray]:
    """Return hums that rise, fall and pause as a voice does."""
    random, time, sounds = np.random.default_rng(0), np.arange(rate * seconds) / rate, []
    for _ in range(count):
        pitch, loudness, brightness = (
            np.interp(time, np.linspace(0, seconds, 16), random.random(16)) for _ in range(3)
        )
        phase = 2 * np.pi * np.cumsum(100 + 120 * pitch) / rate
        voice = sum(np.sin(n * phase) * np.exp(-np.abs(n - 12 * brightness) / 3) for n in range(1, 20))
        sounds.append((0.05 * loudness**2 * voice + random.normal(0, 0.002, len(time))).astype(np.float32))
    return sounds

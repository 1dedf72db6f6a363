"""Inputs for when there is no data, and so that a bundle never quotes the user's."""

from importlib.resources import as_file, files
from itertools import cycle, islice

import numpy as np

from edge_runtime.media import read_sound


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


def own_sounds(rate: int, count: int = 8, seconds: int = 4) -> list[np.ndarray]:
    """Return parts of our sentences, as Piper's voice en_US-ljspeech-medium spoke them. A model doubts a mere hum."""
    with as_file(files("compress.data").joinpath("speech.ogg")) as path:
        return list(np.resize(read_sound(path, rate), (count, seconds * rate)))

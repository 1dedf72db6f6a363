"""Tasks on images. The graph takes bytes, and does the scaling and normalising itself."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from edge_runtime.classification import choose
from edge_runtime.media import Media, is_one, read_image
from edge_runtime.model import Predictor, Settings
from edge_runtime.text import Tokens

IMAGES_AT_ONCE = 64
# Pillow's filters, each with how many pixels it reaches.
FILTERS = {
    "bilinear": (1, lambda x: np.maximum(1 - x, 0)),
    "bicubic": (
        2,
        lambda x: np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5 * (x < 2)),
    ),
    "lanczos": (3, lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3)),
}
_PIXELS_AT_ONCE = 32


class ImageEncoder:
    """Resizes an image, and keeps its centre if there is a `crop`."""

    def __init__(self, max_length: int, settings: Settings) -> None:
        self.max_length, self.settings = max_length, settings

    def encode(self, images: Sequence[Media]) -> list[Tokens]:
        return [self.row(self.pixels(read_image(image))) for image in images]

    def row(self, pixels: np.ndarray) -> Tokens:
        return Tokens([0] * self.max_length, [0] * self.max_length, features=pixels)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        size = self.settings["resize"]
        size = _in_proportion(image.shape[:2], size, self.settings.get("longest")) if isinstance(size, int) else size
        return resize(image, size, self.settings["crop"] or size, self.settings["filter"])


def _in_proportion(shape: Sequence[int], shortest: float, longest: int | None) -> list[int]:
    """The sides are rounded as transformers rounds them."""
    shorter, longer = sorted(shape)
    if longest is not None and longer / shorter * shortest > longest:
        shortest = longest * shorter / longer
    if round(shortest) == shorter:
        return list(shape)
    return [max(round(shortest), 1) if side == shorter else int(shortest * side / shorter) for side in shape]


def resize(image: np.ndarray, size: Sequence[int], crop: Sequence[int], kind: str) -> np.ndarray:
    """As Pillow does: across and then down, rounding after each. Only the pixels of the central `crop` are computed."""
    planes = image.transpose(2, 0, 1)
    for axis in (1, 0):
        colours, count, length = planes.shape
        lines, runs = planes.reshape(-1, length), _weights(length, size[axis], crop[axis], kind)
        parts = [weights @ lines[:, start : start + weights.shape[1]].astype(np.float32).T for start, weights in runs]
        planes = (np.concatenate(parts) + 0.5).clip(0, 255).astype(np.uint8).reshape(-1, colours, count).swapaxes(0, 1)
    return planes.transpose(1, 2, 0)


@lru_cache(256)
def _weights(old: int, new: int, kept: int, kind: str) -> list[tuple[int, np.ndarray]]:
    """For each run of new pixels: the first old one that they read, and (new, old) weights."""
    (reach, shape), stretch, runs = FILTERS[kind], max(old / new, 1), []
    for run in np.array_split(np.arange(kept) + (new - kept) // 2, -(-kept // _PIXELS_AT_ONCE)):
        centres = (run + 0.5) * old / new
        read = np.arange(max(int(centres[0] - reach * stretch), 0), min(int(centres[-1] + reach * stretch) + 1, old))
        weights = shape(np.abs(read + 0.5 - centres[:, None]) / stretch)
        runs.append((int(read[0]), (weights / weights.sum(1, keepdims=True)).astype(np.float32)))
    return runs


class ImageModel(Predictor):
    has_tokenizer = False

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> Any:
        return ImageEncoder(max_length, settings["image"])

    def rows(self, images: Sequence[Any]) -> list[Tokens]:
        return self.encoder.encode(images)

    def _outputs(self, name: str, image: Any) -> list[np.ndarray]:
        images = [image] if is_one(image) else list(image)
        parts = (images[start : start + IMAGES_AT_ONCE] for start in range(0, len(images), IMAGES_AT_ONCE))
        return [output for part in parts for output in self.output(name, self.rows(part))]


class ImageClassifier(ImageModel):
    task = "image-classification"

    def __call__(
        self, image: Media | Iterable[Media], *, top_k: int | None = None, threshold: float | None = None
    ) -> Any:
        """Answer as a classifier of texts does."""
        answers = [choose(self.labels, scores, False, top_k, threshold) for scores in self._outputs("scores", image)]
        return answers[0] if is_one(image) else answers


class ImageEmbedder(ImageModel):
    task = "image-embeddings"
    raw_output = "embedding"

    def __call__(self, image: Media | Iterable[Media]) -> np.ndarray:
        vectors = np.array(self._outputs(self.raw_output, image), np.float32).reshape(-1, self.settings["dimensions"])
        return vectors[0] if is_one(image) else vectors

"""Finding the objects in an image."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.chances import softmax
from edge_runtime.media import Media, is_one, read_image
from edge_runtime.model import likeliest
from edge_runtime.text import pad
from edge_runtime.vision import ImageModel

CORNERS = ("xmin", "ymin", "xmax", "ymax")
THRESHOLD = 0.5


class Guesses(NamedTuple):
    """One for each of the model's queries, however unlikely."""

    classes: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    """(queries, corners), in the upright image's pixels."""


class Detector(ImageModel):
    task = "object-detection"

    def __call__(
        self, image: Media | Iterable[Media], *, threshold: float = THRESHOLD, top_k: int | None = None
    ) -> Any:
        """Return each object that scores above `threshold` as `{"label", "score", "box"}`, the surest first."""
        if not is_one(image):
            return [self(item, threshold=threshold, top_k=top_k) for item in image]  # type: ignore[union-attr]
        classes, scores, boxes = self.guesses(image)
        return [
            {"label": self.labels[classes[n]], "score": float(scores[n]), "box": dict(zip(CORNERS, map(int, boxes[n])))}
            for n in likeliest(scores, len(scores) if top_k is None else top_k)
            if scores[n] > threshold
        ]

    def guesses(self, image: Any) -> Guesses:
        outputs = self.run(pad(self.rows([pixels := read_image(image)])))
        # The last logit is for no object.
        chances, (centres, sizes) = softmax(outputs["logits"][0])[:, :-1], np.split(outputs["boxes"][0], 2, 1)
        corners = np.c_[centres - sizes / 2, centres + sizes / 2] * np.array(pixels.shape[1::-1] * 2, np.float32)
        return Guesses(chances.argmax(1), chances.max(1), corners)

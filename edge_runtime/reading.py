"""Writing down the text in an image."""

from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer

from edge_runtime.generation import MOST_ROWS, Generator, Start
from edge_runtime.media import Media, is_one
from edge_runtime.model import Settings
from edge_runtime.vision import ImageEncoder


class PageEncoder(ImageEncoder):
    """Its tokenizer is for what the model writes."""

    def __init__(self, tokenizer_json: str, max_length: int, settings: Settings) -> None:
        super().__init__(max_length, settings)
        self.tokenizer = Tokenizer.from_str(tokenizer_json)


class ImageReader(Generator):
    task = "image-to-text"
    has_source = True

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> Any:
        return PageEncoder(tokenizer_json, max_length, settings["image"])

    def __call__(self, image: Media | Iterable[Media], **options: Any) -> Any:  # type: ignore[override]
        """Return a `Generated` for each image."""
        images, controls = [image] if is_one(image) else list(image), self.controls(**options)  # type: ignore[arg-type]
        parts = (images[first : first + MOST_ROWS] for first in range(0, len(images), MOST_ROWS))
        answers = [text for part in parts for text in self.write(list(map(self.start, part)), controls)]
        return answers[0] if is_one(image) else answers

    def start(self, prompt: Any) -> Start:
        return Start(self.encoder.encode([prompt])[0], self.settings["start"])

"""Lessons for a model that writes: the teacher itself goes on from each of the augmented rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from compress.data.examples import Examples
from compress.distillation.augmentation import Augmenter, Row
from compress.distillation.media import SoundAugmenter
from compress.model.checkpoint import Checkpoint
from edge_runtime import Generator, TextModel
from edge_runtime.text import TextEncoder, Tokens

MOST_WRITTEN = 128
# Running text is a lesson as it is, so a decoder adds to it only up to this length.
USUAL_LENGTH = 96
# Sampled text shows the student more than the one best path, which it is going to leave now and then.
TEMPERATURE = 0.8
DRAWN_TOKENS = 4096


class TextPrompts(Augmenter):
    def __init__(self, teacher: Checkpoint, examples: Examples) -> None:
        """The model's prefix is left out, so that it is not varied."""
        super().__init__(teacher, examples, TextEncoder(teacher.interface.tokenizer_json, teacher.interface.max_length))

    def prompts(self, tokens: int, *seed: int) -> list[str]:
        return [self._encoder.tokenizer.decode(row.tokens.ids) for row in self.rows(tokens, *seed)]


class WritingAugmenter:
    def __init__(self, varied: TextPrompts | SoundAugmenter, writer: Callable[[], TextModel]) -> None:
        """`writer` gives a fast form of the teacher, once it is needed."""
        self._varied, self._open_writer, self.perturbed = varied, writer, varied.perturbed

    @cached_property
    def _writer(self) -> Generator:
        writer = self._open_writer()
        assert isinstance(writer, Generator)
        return writer

    def rows(self, tokens: int, *seed: int) -> list[Row]:
        rows: list[Row] = []
        drawn, writer = min(tokens // 8 + 1, DRAWN_TOKENS), self._writer
        while True:
            part = len(rows)
            starts = [writer.settled(writer.start(x)) for x in self._varied.prompts(drawn, *seed, part)]  # type: ignore[arg-type]
            most = (
                MOST_WRITTEN if writer.has_source else max(USUAL_LENGTH - int(np.mean([len(x.ids) for x in starts])), 1)
            )
            sampling = {"do_sample": True, "temperature": TEMPERATURE, "num_beams": 1}
            seeded = int(np.random.default_rng([*seed, part]).integers(2**31))
            for start, text in zip(
                starts, writer.write(starts, writer.controls(**sampling, seed=seeded, max_new_tokens=most))
            ):
                ids = (start.ids + text.ids[:-1])[: writer.settings["longest"]]
                rows.append(Row(Tokens(ids, [0] * len(ids)), source=start.source))
                if (tokens := tokens - rows[-1].size) <= 0:
                    return rows

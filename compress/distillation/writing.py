"""Lessons for a model that writes: the teacher itself goes on from each of the augmented rows."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from compress.data.examples import Examples
from compress.distillation.augmentation import Augmenter, Row
from compress.distillation.media import ImageAugmenter, SoundAugmenter
from compress.model.checkpoint import Checkpoint
from edge_runtime import Generator, Predictor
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
    def __init__(self, varied: TextPrompts | SoundAugmenter | ImageAugmenter, writer: Callable[[], Predictor]) -> None:
        """`writer` gives a fast form of the teacher, once it is needed."""
        self._varied, self._open_writer, self.perturbed = varied, writer, varied.perturbed

    @cached_property
    def _writer(self) -> Generator:
        writer = self._open_writer()
        assert isinstance(writer, Generator)
        return writer

    def rows(self, tokens: int, *seed: int) -> list[Row]:
        rows: list[Row] = []
        drawn = min(tokens // 8 + 1, DRAWN_TOKENS)
        while True:
            for row in self._written(self._varied.prompts(drawn, *seed, len(rows)), [*seed, len(rows)]):
                rows.append(row)
                if (tokens := tokens - row.size) <= 0:
                    return rows

    def _written(self, prompts: Iterable[Any], seed: list[int]) -> list[Row]:
        writer = self._writer
        starts = [writer.settled(writer.start(prompt)) for prompt in prompts]
        lacking = max(USUAL_LENGTH - int(np.mean([len(start.ids) for start in starts])), 1)
        controls = writer.controls(
            max_new_tokens=MOST_WRITTEN if writer.has_source else lacking,
            num_beams=1,
            do_sample=True,
            temperature=TEMPERATURE,
            seed=int(np.random.default_rng(seed).integers(2**31)),
        )
        texts = zip(starts, writer.write(starts, controls))
        paths = [(start.ids + text.ids[:-1])[: writer.settings["longest"]] for start, text in texts]
        return [Row(Tokens(ids, [0] * len(ids)), source=start.source) for start, ids in zip(starts, paths)]

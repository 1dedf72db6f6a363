"""The teacher's answers to augmented text, computed once and kept on disk. A lesson is one step's batch."""

import math
import shutil
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from compress.distillation.augmentation import Row, Varied, batch_of, in_batches
from compress.distillation.targets import Targets
from compress.distillation.team import device
from compress.folders import write_whole
from compress.hardware import autocast
from compress.model.building import copy
from compress.model.checkpoint import Checkpoint
from compress.model.recording import Batch
from compress.progress import Clock
from compress.settings import Training

Lesson = dict[str, Tensor]
"""A batch's inputs, its `labels`, and the teacher's `logits`, `state.N` and `attention.N`.

The logits of a model that writes are only those of its `options`, and one for the rest.
"""

# Rows that the teacher has to write are slow to come, so fewer of those are sorted by length together.
SORTED_TOGETHER, WRITTEN_TOGETHER = 32, 6
MAX_BYTES = 8 * 2**30
# The teacher's time is better spent on training until each lesson is seen about this often.
REUSE = 3


class Lessons:
    def __init__(self, folder: Path, teacher: Checkpoint, augmenter: Varied, settings: Training, seed: int) -> None:
        self._folder, self._teacher, self._augmenter = folder, teacher, augmenter
        self._settings, self._seed = settings, seed
        folder.mkdir(parents=True, exist_ok=True)

    def prepare(self, sample: Sequence[Batch], clock: Clock, wanted: float = math.inf, until: float = math.inf) -> int:
        """Write lessons until there are `wanted`, the clock reaches `until` or the cache is full. Return how many."""
        done = next(index for index in count() if not self._path(index).exists())
        if done >= wanted or (done and clock.spent >= until):
            return int(min(done, wanted))
        targets = Targets(self._teacher.model, sample, self._settings)
        model = copy(self._teacher.model).to(device())
        size = sum(self._path(index).stat().st_size for index in range(done))
        room = min(MAX_BYTES, size + shutil.disk_usage(self._folder).free // 2)
        for rows in islice(self._batches(), done, None):
            batch = batch_of(rows)
            with torch.no_grad(), autocast(self._settings.precision, device()):
                answers = targets.of(model, {name: tensor.to(device()) for name, tensor in batch.items()})
            lesson = {name: tensor.cpu().clone() for name, tensor in (batch | answers).items()}
            content = save(lesson | {"labels": torch.tensor([row.label for row in rows])})
            write_whole(self._path(done), content)
            done, size = done + 1, size + len(content)
            clock.say_now_and_then(f"The teacher has answered {done * self._settings.batch_tokens:,} tokens")
            if done >= wanted or clock.spent >= until or size >= room:
                break
        return done

    def read(self, index: int) -> Lesson:
        return load(self._path(index).read_bytes())

    def for_step(self, step: int, available: int) -> Lesson:
        """Each pass through the lessons has an order of its own."""
        epoch, position = divmod(step, available)
        return self.read(int(np.random.default_rng([self._seed, epoch]).permutation(available)[position]))

    def _batches(self) -> Iterator[list[Row]]:
        tokens = self._settings.batch_tokens
        together = WRITTEN_TOGETHER if self._teacher.interface.writes else SORTED_TOGETHER
        for shard in count():
            batches = in_batches(self._augmenter.rows(together * tokens, self._seed, 0, shard), tokens)
            order = np.random.default_rng([self._seed, shard]).permutation(len(batches))
            yield from (batches[index] for index in order)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index}.safetensors"

"""The teacher's answers to augmented text, computed once and kept on disk. A lesson is one step's batch.

Each stage of training adds lessons of its own, which suit the student as it then is.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from compress.distillation.augmentation import Row, Varied, batch_of, in_batches
from compress.distillation.choosing import Chooser
from compress.distillation.targets import Targets
from compress.distillation.team import device
from compress.folders import write_whole
from compress.hardware import autocast
from compress.model.building import copy
from compress.model.checkpoint import Checkpoint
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
TARGET_SAMPLE_TOKENS, SAMPLE_BATCH_TOKENS = 8000, 1024


class Lessons:
    def __init__(self, folder: Path, teacher: Checkpoint, augmenter: Varied, settings: Training, seed: int) -> None:
        self._folder, self._teacher, self._augmenter = folder, teacher, augmenter
        self._settings, self._seed = settings, seed

    def prepare(self, stage: int, chooser: Chooser, clock: Clock, enough: Callable[[int], bool]) -> int:
        """Write a stage's lessons until there are `enough`, or the cache is full. Return how many."""
        (self._folder / str(stage)).mkdir(parents=True, exist_ok=True)
        done = next(index for index in count() if not self._path(stage, index).exists())
        size = sum(path.stat().st_size for path in self._folder.glob("*/*"))
        room = min(MAX_BYTES, size + shutil.disk_usage(self._folder).free // 2)
        model = copy(self._teacher.model).to(device())
        offers = islice(self._offers(stage, chooser.offered), done, None)
        while size <= room and not enough(done):
            rows = chooser.choose(next(offers), np.random.default_rng([self._seed, stage, done]))
            batch, targets = batch_of(rows), self._targets
            with torch.no_grad(), autocast(self._settings.precision, device()):
                answers = targets.of(model, {name: tensor.to(device()) for name, tensor in batch.items()})
            lesson = {name: tensor.cpu().clone() for name, tensor in (batch | answers).items()}
            content = save(lesson | {"labels": torch.tensor([row.label for row in rows])})
            write_whole(self._path(stage, done), content)
            done, size = done + 1, size + len(content)
            clock.say_now_and_then(f"The teacher has answered {done * self._settings.batch_tokens:,} new tokens")
        return done

    def course(self, counts: Sequence[int]) -> Callable[[int], Lesson]:
        """Return each step's lesson, given how many each stage so far has. Those seen least often come first."""
        paths = [self._path(stage, index) for stage, number in enumerate(counts) for index in range(number)][::-1]
        recent = REUSE * counts[-1]

        def lesson_for(step: int) -> Lesson:
            epoch, position = divmod(step, len(paths))
            order = np.random.default_rng([self._seed, len(counts), epoch]).permutation(len(paths))
            order = order[np.argsort(order >= recent, kind="stable")]
            return load(paths[order[position]].read_bytes())

        return lesson_for

    @cached_property
    def _targets(self) -> Targets:
        rows = self._augmenter.rows(TARGET_SAMPLE_TOKENS, self._seed, 1, 0)
        return Targets(self._teacher.model, list(map(batch_of, in_batches(rows, SAMPLE_BATCH_TOKENS))), self._settings)

    def _offers(self, stage: int, offered: int) -> Iterator[list[Row]]:
        tokens = offered * self._settings.batch_tokens
        together = WRITTEN_TOGETHER if self._teacher.interface.writes else SORTED_TOGETHER
        for shard in count():
            batches = in_batches(self._augmenter.rows(together * tokens, self._seed, 0, stage, shard), tokens)
            order = np.random.default_rng([self._seed, stage, shard]).permutation(len(batches))
            yield from (batches[index] for index in order)

    def _path(self, stage: int, index: int) -> Path:
        return self._folder / str(stage) / f"{index}.safetensors"

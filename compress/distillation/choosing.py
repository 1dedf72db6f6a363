"""Choosing the rows that are worth the teacher's time.

A pruned student already answers most rows as its teacher does. It learns from the few that it is unsure of, and can
read several rows in the time that the teacher takes for one.
"""

from collections.abc import Callable

import numpy as np
import torch

from compress.distillation.augmentation import Random, Row, batch_of
from compress.distillation.team import device
from compress.hardware import autocast
from compress.model.building import block_weights, copy
from compress.model.outputs import MEASUREMENTS, as_choices
from compress.model.recording import Batch, counted_tokens, inputs_of
from compress.model.transformer import Transformer

MOST_OFFERED = 5
# A student can be sure and wrong, so every row keeps this share of the mean chance.
LEAST_CHANCE = 0.1


class Chooser:
    def __init__(self, student: Transformer, teacher: Transformer, translate: Callable[[Batch], Batch]) -> None:
        """`translate` spells the teacher's batch in the student's tokens."""
        self._student, self._translate = copy(student).to(device()), translate
        # Numbers carry no doubt, and rows that the teacher has to write cost more than its answers to them.
        can_choose = student.architecture.kind not in (*MEASUREMENTS, "tokens")
        affordable = block_weights(teacher) // max(block_weights(student), 1)
        self.offered = int(np.clip(affordable, 1, MOST_OFFERED)) if can_choose else 1
        """How many rows it reads for each that it keeps."""

    def choose(self, rows: list[Row], random: Random) -> list[Row]:
        if self.offered == 1:
            return rows
        kept = max(len(rows) // self.offered, 1)
        doubts = np.concatenate([self._doubts(rows[start : start + kept]) for start in range(0, len(rows), kept)])
        chances = doubts + LEAST_CHANCE * doubts.mean() + 1e-12
        return [rows[index] for index in random.choice(len(rows), kept, replace=False, p=chances / chances.sum())]

    @torch.no_grad()
    def _doubts(self, rows: list[Row]) -> np.ndarray:
        """How often two answers that were drawn from the student's chances would differ."""
        batch = {name: x.to(device()) for name, x in self._translate(batch_of(rows)).items()}
        with autocast("auto", device()):
            outputs = self._student(**inputs_of(batch))
        logits, weights = as_choices(self._student.architecture.kind, outputs.float(), counted_tokens(batch))
        doubts = ((1 - logits.softmax(-1).square().sum(-1)) * weights).sum(1)
        return doubts.nan_to_num().clamp_min(0).double().cpu().numpy()

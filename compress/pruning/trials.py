"""Trying ways to prune on sample text. No estimate foresees which is best for a task."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from compress.hardware import autocast
from compress.model.outputs import divergence
from compress.model.recording import Batch, counted_tokens, inputs_of
from compress.model.transformer import Transformer
from compress.pruning.statistics import PROBE_TEMPERATURE


class Trial:
    def __init__(self, reference: Transformer, batches: Sequence[Batch]) -> None:
        self._reference, self._batches = reference, batches
        self._losses: dict[Transformer, float] = {}

    def better(self, first: Transformer, second: Transformer, leeway: float = 1) -> Transformer:
        """Return the second if its loss is under the first's times `leeway`."""
        return second if self._loss(second) < leeway * self._loss(first) else first

    def _loss(self, model: Transformer) -> float:
        """Each row counts by the root of its divergence, or a few rows would decide."""
        if model not in self._losses:
            rows = (
                divergence(model.architecture.kind, ours, theirs, counted_tokens(batch), PROBE_TEMPERATURE)
                for ours, theirs, batch in zip(self._outputs(model), self._expected, self._batches)
            )
            self._losses[model] = sum(x.clamp_min(0).sqrt().sum().item() for x in rows)
        return self._losses[model]

    @cached_property
    def _expected(self) -> list[Tensor]:
        return self._outputs(self._reference)

    @torch.no_grad()
    def _outputs(self, model: Transformer) -> list[Tensor]:
        with autocast("auto", next(model.parameters()).device):
            return [model(**inputs_of(batch)).float() for batch in self._batches]

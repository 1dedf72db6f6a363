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

    def best(self, *models: Transformer) -> Transformer:
        """Return the one whose outputs are closest to the reference's, or the first among equals."""
        return models[0] if len(models) == 1 else min(models, key=self._loss)

    def _loss(self, model: Transformer) -> float:
        if model not in self._losses:
            self._losses[model] = sum(
                divergence(model.architecture.kind, ours, theirs, counted_tokens(batch), PROBE_TEMPERATURE).sum().item()
                for ours, theirs, batch in zip(self._outputs(model), self._expected, self._batches)
            )
        return self._losses[model]

    @cached_property
    def _expected(self) -> list[Tensor]:
        return self._outputs(self._reference)

    @torch.no_grad()
    def _outputs(self, model: Transformer) -> list[Tensor]:
        with autocast("auto", next(model.parameters()).device):
            return [model(**inputs_of(batch)).float() for batch in self._batches]

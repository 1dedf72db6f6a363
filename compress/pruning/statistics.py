"""What flows through each block on sample text, and how much the logits depend on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.hardware import autocast
from compress.model.recording import Batch, real_tokens, recording
from compress.model.transformer import Transformer
from compress.pruning.algebra import Moments


class Sensitivity:
    """The Gauss-Newton matrix of a hidden state: a change `d` in it moves the logits by about `d @ matrix @ d`."""

    def __init__(self) -> None:
        self._directions = Moments(fast=True)
        self._total_length = 0.0

    def add(self, gradients: Tensor) -> None:
        # Gradients are heavy-tailed. Taking their directions and lengths apart stops a few rows from deciding all.
        self._directions.add(functional.normalize(gradients.float(), dim=-1, eps=1e-30))
        self._total_length += gradients.float().norm(dim=-1).sum().item()

    @property
    def matrix(self) -> Tensor:
        mean = self._directions.mean
        energy = self._total_length**2 / self._directions.count
        return (self._directions.covariance + torch.outer(mean, mean)) * energy


@dataclass
class Statistics:
    """Of one norm, and the block that it closes."""

    inner: Moments = field(default_factory=lambda: Moments(fast=True))
    """The block's units' activations."""
    before_norm: Sensitivity = field(default_factory=Sensitivity)
    state: Moments = field(default_factory=lambda: Moments(fast=True))
    """The norm's output."""
    after_norm: Sensitivity = field(default_factory=Sensitivity)


def norms(model: Transformer) -> list[nn.LayerNorm]:
    return [model.embeddings.norm, *(block.norm for block in model.blocks)]


def measure(model: Transformer, batches: Sequence[Batch], inner: bool = True) -> list[Statistics]:
    """Return the statistics of the embeddings, and then of each block."""
    every_norm = norms(model)
    statistics = [Statistics() for _ in every_norm]
    outputs = {block.output: entry for block, entry in zip(model.blocks, statistics[1:]) if inner and block.units}
    generator = torch.Generator().manual_seed(0)
    start = model.embeddings.positions.weight.requires_grad_()
    try:
        for batch in batches:
            with recording([*every_norm, *outputs]) as calls, autocast("auto", start.device), torch.enable_grad():
                logits = model(**batch).float()
                direction = torch.randn(logits.shape, generator=generator)
                direction = functional.normalize(direction - direction.mean(-1, keepdim=True), dim=-1)
                gradients = torch.autograd.grad(logits, [x for norm in every_norm for x in calls[norm]], direction)
            for norm, entry, before, after in zip(every_norm, statistics, gradients[::2], gradients[1::2]):
                entry.before_norm.add(real_tokens(before, batch))
                entry.after_norm.add(real_tokens(after, batch))
                entry.state.add(real_tokens(calls[norm].output, batch))
            for output, entry in outputs.items():
                entry.inner.add(real_tokens(calls[output].input, batch))
    finally:
        start.requires_grad_(False)
    return statistics

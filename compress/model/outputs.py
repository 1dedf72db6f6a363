"""What each kind of output means, so that pruning and distillation need not know the task."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from compress.choices import OutputKind
from compress.model.positions import MASKED

MEASUREMENTS = ("value", "vector")
"""The kinds that are compared by distance. The others are choices, and are compared as probabilities."""

# Of a whole vocabulary, only this many tokens are compared one by one.
OPTIONS = 32


class Choices(NamedTuple):
    logits: Tensor
    """(batch, choices, options)."""
    weights: Tensor
    """(batch, choices). Padding has none."""


def as_choices(kind: OutputKind, outputs: Tensor, mask: Tensor) -> Choices:
    if kind == "tokens":
        return Choices(outputs, mask / mask.sum(1, keepdim=True))
    if kind == "tags":
        # Most tags are never in doubt, so a mean over tokens would drown the few that are.
        return Choices(outputs, mask / mask.sum(1, keepdim=True).sqrt())
    if kind == "span":
        logits = outputs.transpose(1, 2) + MASKED * (1 - mask[:, None])
    else:
        logits = torch.stack([outputs, torch.zeros_like(outputs)], -1) if kind == "labels" else outputs[:, None]
    return Choices(logits, logits.new_full(logits.shape[:2], logits.shape[1] ** -0.5))


def divergence(kind: OutputKind, ours: Tensor, theirs: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """Return how far each row's outputs are from theirs: a squared distance, or the divergence of softened chances."""
    if kind in MEASUREMENTS:
        return (ours - theirs).square().sum(-1)
    (logits, weights), (target, _) = as_choices(kind, ours, mask), as_choices(kind, theirs, mask)
    logits, target = ((x / temperature).log_softmax(-1) for x in (logits, target))
    return (functional.kl_div(logits, target, log_target=True, reduction="none").sum(-1) * weights).sum(1)


def likeliest_options(logits: Tensor) -> Tensor:
    return logits.topk(min(OPTIONS, logits.shape[-1] - 1)).indices


def among(logits: Tensor, options: Tensor) -> Tensor:
    """Return the options' logits, and a last one that stands for all the other tokens."""
    others = logits.scatter(-1, options, -torch.inf).logsumexp(-1, keepdim=True)
    return torch.cat([logits.gather(-1, options), others], -1)

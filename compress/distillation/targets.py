"""What a student is asked to match inside its teacher, and at which depths."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from compress.model.outputs import among, likeliest_options
from compress.model.recording import Batch, inputs_of, recording
from compress.model.transformer import Layer, Transformer
from compress.pruning.algebra import damped, leading_directions, square_root
from compress.pruning.statistics import Statistics, measure
from compress.settings import Training

DEPTHS = (2 / 6, 3 / 6, 4 / 6, 5 / 6, 1.0)
STATE_SIZE = 128


class Inside(NamedTuple):
    logits: Tensor
    states: list[Tensor]
    """For each depth, (batch, length or 1, hidden)."""
    attention: dict[int, Tensor]
    """By depth, (batch, length or 1, length). A layer without heads has none."""


def tapped_layers(model: Transformer) -> list[Layer]:
    return [model.own_layers[max(round(depth * len(model.layers)), 1) - 1] for depth in DEPTHS]


def look_inside(model: Transformer, batch: Batch, attention: bool) -> Inside:
    pairs = [(layer.attention, layer.feed_forward) for layer in tapped_layers(model)]
    with recording(block for pair in pairs for block in pair) as calls:
        logits = model(**inputs_of(batch))
    padding = model.padding(batch["attention_mask"], torch.float32)
    patterns = {
        depth: block.pattern(calls[block].input.normed, padding)
        for depth, (block, _) in enumerate(pairs)
        if attention and block.units
    }
    return Inside(logits.float(), [calls[block].output.normed for _, block in pairs], patterns)


class Targets:
    """Keeps of each hidden state only the directions that move the logits.

    That spends a small student's capacity on the task, and makes the cache several times smaller.
    """

    def __init__(self, teacher: Transformer, sample: Sequence[Batch], settings: Training) -> None:
        self._attention = settings.attention_weight > 0
        statistics = measure(teacher, sample, inner=False) if settings.hidden_weight > 0 else []
        tapped = [
            statistics[1 + teacher.blocks.index(layer.feed_forward)] for layer in tapped_layers(teacher) if statistics
        ]
        self._projections = [(entry.state.mean, _projection(entry)) for entry in tapped]

    def of(self, teacher: Transformer, batch: Batch) -> dict[str, Tensor]:
        inside = look_inside(teacher, batch, self._attention)
        targets = {"logits": inside.logits}
        if teacher.architecture.is_causal:
            options = likeliest_options(inside.logits)
            targets = {"logits": among(inside.logits, options), "options": options}
        for depth, (state, (mean, projection)) in enumerate(zip(inside.states, self._projections)):
            targets[f"state.{depth}"] = ((state - mean.to(state.device)) @ projection.to(state.device)).half()
        return targets | {f"attention.{depth}": pattern.half() for depth, pattern in inside.attention.items()}


def _projection(statistics: Statistics) -> Tensor:
    """Return (hidden, STATE_SIZE), scaled so that the projected states have a total variance of one."""
    sensitivity, covariance = statistics.after_norm.matrix, statistics.state.covariance
    root = square_root(damped(sensitivity / sensitivity.trace().clamp_min(1e-30), 0.3))
    projection = root @ leading_directions(root @ covariance @ root, STATE_SIZE)
    return projection / (projection.T @ covariance @ projection).trace().clamp_min(1e-12).sqrt()

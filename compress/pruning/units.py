"""Ranking one block's heads or neurons, and slicing them out."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from compress.model.blocks import Attention, Block
from compress.model.building import set_weights
from compress.pruning.algebra import damped, damped_inputs
from compress.pruning.statistics import Statistics

INPUT_DAMPING = 0.02
SENSITIVITY_DAMPING = 0.1
# Integer kernels work on tiles, so a block of 33 neurons takes as long as one of 64.
NEURON_GROUP = 32


@dataclass(frozen=True)
class Ranking:
    order: Tensor
    """The block's units, the least needed first."""
    kept: np.ndarray
    """The sizes that the block can have, from all of its units down to none."""
    damage: np.ndarray
    """The expected squared change in the logits at each size, after refitting."""

    def best(self, units: int) -> Tensor:
        return self.order[len(self.order) - units :].sort().values


def rank(block: Block, statistics: Statistics) -> Ranking:
    """Remove units greedily, as Optimal Brain Surgeon does: a unit that the others can stand in for costs little."""
    alive = torch.arange(block.units)
    if block.units == 0:
        return Ranking(alive, np.array([0]), np.array([0.0]))
    size = block.unit_size
    group = 1 if isinstance(block, Attention) else min(NEURON_GROUP, max(block.units // 16, 1))
    inverse = torch.linalg.inv(damped_inputs(statistics.inner.covariance, INPUT_DAMPING))
    root = torch.linalg.cholesky(damped(statistics.before_norm.matrix, SENSITIVITY_DAMPING))
    weight = root.T @ block.output.weight  # (hidden, inner), scaled so that its errors are errors in the logits
    order, kept, damage = [], [block.units], [0.0]
    while len(alive):
        columns = _columns(alive, size).view(-1, size)
        costs = _removal_cost(inverse[columns[:, :, None], columns[:, None, :]], weight.T[columns])
        chosen = costs.argsort()[: len(alive) % group or group]
        removed = columns[chosen].flatten()
        corner = inverse[removed][:, removed]
        damage.append(damage[-1] + _removal_cost(corner, weight.T[removed]).clamp_min(0).item())
        update = torch.linalg.solve(corner, inverse[removed])
        weight.addmm_(weight[:, removed], update, alpha=-1)
        inverse.addmm_(inverse[:, removed], update, alpha=-1)
        order.append(alive[chosen])
        alive = alive[~torch.isin(alive, alive[chosen])]
        kept.append(len(alive))
    return Ranking(torch.cat(order), np.array(kept), np.array(damage))


def keep_units(block: Block, units: Tensor, statistics: Statistics) -> None:
    """Slice the block down to these units, and refit its output so that they stand in for the others."""
    if len(units) == block.units:
        return
    columns = _columns(units, block.unit_size)
    for reader in block.readers:
        rows = _columns(units, reader.out_features // block.units)
        set_weights(reader, reader.weight[rows], reader.bias[rows])
    weight, mean = block.output.weight, statistics.inner.mean
    gram = damped_inputs(statistics.inner.covariance, INPUT_DAMPING)
    refitted = torch.linalg.solve(gram[columns][:, columns], gram[columns] @ weight.T).T
    set_weights(block.output, refitted, block.output.bias + weight @ mean - refitted @ mean[columns])
    if isinstance(block, Attention):
        block.positions.keep_heads(units, columns)


def _columns(units: Tensor, size: int) -> Tensor:
    return (units[:, None] * size + torch.arange(size)).flatten()


def _removal_cost(inverse: Tensor, weights: Tensor) -> Tensor:
    """inverse: (..., size, size), a corner of the inverse covariance. weights: (..., size, hidden)."""
    return (torch.linalg.inv(inverse) * (weights @ weights.mT)).sum((-2, -1))

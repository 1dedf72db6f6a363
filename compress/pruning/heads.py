"""Making every attention head smaller. Many small heads often do more than a few whole ones."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from compress.errors import InputError
from compress.model.architecture import Architecture
from compress.model.blocks import Attention
from compress.model.building import rebuild, set_weights
from compress.model.transformer import Transformer
from compress.pruning.algebra import Moments, damped, damped_inputs, square_root
from compress.pruning.statistics import Statistics
from compress.pruning.units import INPUT_DAMPING, SENSITIVITY_DAMPING


def can_shrink_heads(sizes: Architecture) -> bool:
    """Rotary and disentangled positions depend on a head's very channels."""
    is_turned = any(layer.rotary_base for layer in sizes.layers)
    return not (sizes.is_causal or is_turned or (sizes.relative and sizes.relative.kind == "disentangled"))


def check_head_size(sizes: Architecture, size: int | None) -> None:
    if (size or 0) > sizes.head_size:
        raise InputError(f"A head size of {size} is more than the model's {sizes.head_size}.")
    if not can_shrink_heads(sizes) and (size or sizes.head_size) < sizes.head_size:
        raise InputError(
            "A model that writes, or has rotary or disentangled positions, keeps its heads' size. Prune heads instead."
        )


def shrink_heads(
    model: Transformer, statistics: Sequence[Statistics], size: int
) -> tuple[Transformer, list[Statistics]]:
    """Keep the directions in each head that carry most of its query-key and value-output products.

    `model` is used up. Return the new one, with the statistics as they are for it.
    """
    if size == model.architecture.head_size:
        return model, list(statistics)
    shrunk = [statistics[0]]
    for block, before, entry in zip(model.blocks, statistics, statistics[1:]):
        if isinstance(block, Attention) and block.units:
            entry = replace(entry, inner=_shrink(block, before.state, entry, size))
        shrunk.append(entry)
    return rebuild(model, head_size=size), shrunk


def _shrink(block: Attention, inputs: Moments, statistics: Statistics, size: int) -> Moments:
    old, output, values = block.unit_size, block.output, statistics.inner
    queries, keys = (inputs.through(reader.weight, reader.bias) for reader in (block.query, block.key))
    # Softmax ignores what all keys share.
    to_query, to_key = _shared_rank(queries.second, keys.covariance, old, size)
    sensitivity = statistics.before_norm.matrix
    sensitivity = damped(sensitivity / sensitivity.trace().clamp_min(1e-30), SENSITIVITY_DAMPING)
    to_value, from_value = _shared_rank(values.covariance, output.weight.T @ sensitivity @ output.weight, old, size)
    # Scores are divided by the root of the head size, which has just shrunk.
    for reader, matrix in zip(block.readers, (to_query * (size / old) ** 0.5, to_key, to_value)):
        set_weights(reader, matrix @ reader.weight, matrix @ reader.bias)
    weight, kept = output.weight @ from_value.T, values.through(to_value)
    # What one head has lost, the others may still hold.
    missed = to_value @ values.covariance @ (output.weight - weight @ to_value).T
    weight = weight + torch.linalg.solve(damped_inputs(kept.covariance, INPUT_DAMPING), missed).T
    set_weights(output, weight, output.bias + output.weight @ values.mean - weight @ kept.mean)
    block.unit_size = size
    return kept


def _shared_rank(first: Tensor, second: Tensor, old: int, new: int) -> tuple[Tensor, Tensor]:
    """Return block-diagonal maps A and B, such that (Ax) . (By) is close to x . y within each head.

    `first` and `second` are the second moments of x and y.
    """
    left, right = [], []
    for head in (slice(start, start + old) for start in range(0, len(first), old)):
        x_root, y_root = (square_root(damped(moments[head, head], 1e-3)) for moments in (first, second))
        u, values, vh = torch.linalg.svd(x_root @ y_root)
        a, b = vh[:new] @ y_root / values[:new, None].sqrt(), u.T[:new] @ x_root / values[:new, None].sqrt()
        balance = (b.norm(dim=1, keepdim=True) / a.norm(dim=1, keepdim=True)).sqrt()
        left.append(a * balance)
        right.append(b / balance)
    return torch.block_diag(*left), torch.block_diag(*right)

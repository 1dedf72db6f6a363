"""Zeroing single weights, with the survivors repaired from the inputs' Hessian (SparseGPT)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from compress.model.building import copy, rebuild, set_weights
from compress.model.recording import Batch
from compress.model.transformer import Transformer
from compress.pruning.algebra import damped_inputs
from compress.pruning.walking import walk
from compress.settings import Sparsity

DAMPING = 0.02
COLUMNS_AT_ONCE = 128


@torch.no_grad()
def sparsify(dense: Transformer, batches: Sequence[Batch], sparsity: Sparsity) -> Transformer:
    """Work block by block, so that each is repaired on what the sparse blocks before it really give."""
    model = copy(dense)
    for layer, inputs in walk(model, batches):
        weight = sparse_weight(layer.weight, inputs.covariance, sparsity)
        set_weights(layer, weight, layer.bias + (layer.weight - weight) @ inputs.mean)
    return rebuild(model, sparsity=sparsity)


def sparse_weight(weight: Tensor, covariance: Tensor, sparsity: Sparsity) -> Tensor:
    """weight: (out, in). Columns are settled left to right, each passing its error to those not yet settled."""
    factor = torch.linalg.cholesky(torch.linalg.inv(damped_inputs(covariance, DAMPING).double()), upper=True).float()
    columns = weight.T.clone()
    was_zero = columns == 0
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        span = slice(start, start + COLUMNS_AT_ONCE)
        part, local = columns[span], factor[span, span]
        saliency = (part / local.diagonal()[:, None]).square().masked_fill(was_zero[span], -1)
        zeroed = _least_salient(saliency, sparsity) | was_zero[span]
        errors = torch.zeros_like(part)
        for index in range(len(part)):
            errors[index] = part[index] * zeroed[index] / local[index, index]
            part[index:].addr_(local[index, index:], errors[index], alpha=-1)
        part.masked_fill_(zeroed, 0)
        columns[span.stop :] -= factor[span, span.stop :].T @ errors
    return columns.T


def _least_salient(saliency: Tensor, sparsity: Sparsity) -> Tensor:
    """saliency: (in, out). Returns which weights to zero."""
    if sparsity.pattern == "2:4":
        whole = len(saliency) // 4 * 4
        ranks = saliency[:whole].unflatten(0, (-1, 4)).argsort(1).argsort(1).flatten(0, 1)
        saliency = saliency.clone()
        saliency[:whole][ranks >= 2] = torch.inf
    zeroed = torch.zeros(saliency.numel(), dtype=torch.bool)
    zeroed[
        saliency.flatten().topk(round(saliency.numel() * sparsity.fraction), largest=False, sorted=False).indices
    ] = 1
    return zeroed.view(saliency.shape)

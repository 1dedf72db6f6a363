"""The axes along which Adam steps: for each matrix, the principal directions of its inputs.

A few directions, such as the mean, are shared by every token. Along the matrix's own axes, Adam's steps add up in those
and barely move the rest. Along the principal ones, it gives each a step that suits it. This is one side of SOAP.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from compress.hardware import autocast
from compress.model.building import block_matrices
from compress.model.recording import Batch, inputs_of, real_tokens, recording, source_readers
from compress.model.transformer import Transformer

# Inputs are rotated in groups of at most this many, so that a step costs little more than Adam's own.
GROUP = 1024

Axes = list[Tensor]
"""An orthogonal matrix for each group of inputs."""


@torch.no_grad()
def principal_axes(model: Transformer, sample: Sequence[Batch]) -> dict[str, Axes]:
    layers, of_source = block_matrices(model), source_readers(model)
    if model.embeddings.project is not None:
        layers["embeddings.project"] = model.embeddings.project
    moments: dict[str, list[Tensor]] = {}
    for batch in sample:
        with recording(layers.values()) as calls, autocast("auto", torch.device("cpu")):
            model(**inputs_of(batch))
        for name, layer in layers.items():
            x = real_tokens(calls[layer].input, batch, layer in of_source).float()
            products = [part.T @ part for part in x.tensor_split(math.ceil(x.shape[1] / GROUP), 1)]
            moments[name] = [new + old for new, old in zip(products, moments[name])] if name in moments else products
    return {name: [torch.linalg.eigh(x).eigenvectors for x in groups] for name, groups in moments.items()}


def rotated(matrix: Tensor, axes: Axes, back: bool = False) -> Tensor:
    """matrix: (outputs, inputs). The product is in the precision of the axes."""
    parts = matrix.to(axes[0].dtype).tensor_split(len(axes), 1)
    return torch.cat([part @ (group.T if back else group) for part, group in zip(parts, axes)], 1).to(matrix.dtype)

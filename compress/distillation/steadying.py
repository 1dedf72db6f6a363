"""Damping each matrix's gradient along the few directions that dominate its inputs.

Those directions, such as the mean, are shared by every token, so Adam's steps along them add up in the output. That
noise can undo more than training gains.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from compress.hardware import autocast
from compress.model.building import block_matrices
from compress.model.recording import Batch, inputs_of, real_tokens, recording, source_readers
from compress.model.transformer import Transformer

DIRECTIONS = 64

Damper = tuple[Tensor, Tensor]
"""Directions, (inputs, count), and the share of the gradient to remove along each."""


@torch.no_grad()
def find_dampers(model: Transformer, sample: Sequence[Batch]) -> dict[str, Damper]:
    layers, of_source = block_matrices(model), source_readers(model)
    seen: dict[str, list[Tensor]] = {name: [] for name in layers}
    for batch in sample:
        with recording(layers.values()) as calls, autocast("auto", torch.device("cpu")):
            model(**inputs_of(batch))
        for name, layer in layers.items():
            seen[name].append(real_tokens(calls[layer].input, batch, layer in of_source))
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return {name: _damper(torch.cat(inputs).float()) for name, inputs in seen.items()}


def damp(gradient: Tensor, damper: Damper) -> None:
    directions, shares = (tensor.to(gradient.device) for tensor in damper)
    gradient.addmm_(gradient @ directions * shares, directions.T, alpha=-1)


def _damper(x: Tensor) -> Damper:
    """Bring the largest directions' curvature down to that of the smallest of them."""
    _, sizes, directions = torch.svd_lowrank(x, q=max(min(DIRECTIONS, min(x.shape) // 4), 1), niter=1)
    return directions, 1 - (sizes[-1] / sizes.clamp_min(1e-12)) ** 2

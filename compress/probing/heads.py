"""What a module does after its layers: pooling, up to two products, and perhaps a softmax."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import torch
from torch import Tensor

from compress.importers.family import Weights
from compress.model.kernels import ACTIVATIONS
from compress.probing.misfit import Misfit, Reached
from compress.probing.watching import Norm, Step

_PARTS = {
    **{"": (), "P": ("output",), "N": ("norm",), "NP": ("norm", "output")},
    **{"PP": ("pooler", "output"), "PN": ("pooler", "norm"), "PNP": ("pooler", "norm", "output")},
}
"""By the order of a head's products and norms."""


def head_weights(steps: Sequence[Step], table: Tensor, is_causal: bool) -> Weights:
    parts = _PARTS.get("".join("N" if isinstance(step, Norm) else "P" for step in steps))
    if parts is None:
        names = ", ".join(dict.fromkeys(step.name for step in steps))
        raise Misfit(Reached.HEAD, f"after its last whole layer come {names}, and a head has two products at most")
    layers = {part: (step.weight, step.bias) for part, step in zip(parts, steps)}
    if "norm" in layers:
        layers.setdefault("pooler", (torch.eye(table.shape[1]), torch.zeros(table.shape[1])))
    if is_causal:
        # A product with the word table needs no layer.
        layers.setdefault("output", (table, torch.zeros(len(table))))
    return {f"head.{part}.{kind}": x for part, pair in layers.items() for kind, x in zip(("weight", "bias"), pair)}


def head_switches(weights: Weights, by_token: bool) -> Iterator[dict[str, Any]]:
    """Yield every setting of an `Architecture`'s head that these weights allow."""
    pooler, outputs = (len(weights.get(f"head.{part}.weight", ())) for part in ("pooler", "output"))
    sizes = {"pooler_size": pooler, "outputs": outputs, "pooler_norm": "head.norm.weight" in weights}
    poolings = ["none"] if by_token else ["mean", "first", "max", "last"]
    for pooling, activation, unit_length in product(poolings, ACTIVATIONS if pooler else ["identity"], (False, True)):
        yield sizes | {"pooling": pooling, "pooler_activation": activation, "unit_length": unit_length}


def as_two_classes(weights: Weights) -> Weights:
    """The second's logit less the first's is the one that there was."""
    return weights | {name: torch.cat([-x, x]) / 2 for name, x in weights.items() if name.startswith("head.output.")}

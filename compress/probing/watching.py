"""One row's way through a module: the word table, then products and norms in the order in which they run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model.kernels import ACTIVATIONS
from compress.probing.calling import Calling, Rows
from compress.probing.misfit import RECOGNISED, Misfit, Reached, error_of

# A layer of Keras holds its activation.
_AFTER_A_PRODUCT: list[Callable[[Tensor], Tensor]] = [*ACTIVATIONS.values(), torch.sigmoid, lambda x: x.softmax(-1)]
_EPSILONS = (1e-5, 1e-6, 1e-8, 1e-12, 1e-7, 1e-4, 1e-3)
_NORM_PROBE_ROWS = 64


class Product(NamedTuple):
    """`input` and `output` are (tokens, size), here and in a `Norm`."""

    name: str
    input: Tensor
    output: Tensor
    weight: Tensor
    bias: Tensor


class Norm(NamedTuple):
    name: str
    input: Tensor
    output: Tensor
    weight: Tensor
    bias: Tensor
    kind: Literal["layer", "rms"]
    epsilon: float


Step = Product | Norm


class Call(NamedTuple):
    name: str
    layer: nn.Module
    inputs: list[Tensor]
    output: Tensor


def watch(calling: Calling, ids: np.ndarray) -> list[Call]:
    """Return the calls of the layers that call no others."""
    calls: list[Call] = []
    names = calling.module.layer_names()
    latest: dict[nn.Module, list[Tensor]] = {}

    def before(layer: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        latest.clear()
        latest[layer] = [x.clone() for x in (*arguments, *named.values()) if isinstance(x, Tensor)]

    def after(layer: nn.Module, _: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if (inputs := latest.pop(layer, None)) and isinstance(output, Tensor):
            calls.append(Call(names[layer], layer, inputs, output.clone()))

    with ExitStack() as hooks:
        for layer in names:
            hooks.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(layer.register_forward_hook(after))
        calling(Rows.whole(ids))
    return calls


def word_table(calls: list[Call], ids: np.ndarray) -> Tensor:
    """Return the weights of the first layer that was given these ids."""
    for call in calls:
        tables = [weight for weight in call.layer.parameters() if weight.ndim == 2]
        if tables and not call.inputs[0].is_floating_point() and np.array_equal(call.inputs[0].ravel(), ids.ravel()):
            if tables[0].dtype != torch.float32:
                raise Misfit(Reached.LAYERS, f"its weights are {tables[0].dtype}. Convert them with .float()")
            return tables[0].detach()
    raise Misfit(Reached.CALL, "no layer of it looks its ids up in a table")


def steps_in(calls: list[Call]) -> Iterator[Step]:
    """Leave out the layers that are neither, such as dropout. If one of those matters, the proof will show it."""
    for call in calls:
        if isinstance(call.layer, nn.MultiheadAttention):
            yield from _attention_products(call, call.layer)
        elif call.inputs[0].is_floating_point() and (step := _as_product(call) or _as_norm(call)):
            yield step


def _attention_products(call: Call, layer: nn.MultiheadAttention) -> Iterator[Product]:
    """It uses its weights without calling any layer."""
    if layer.in_proj_weight is None:
        raise Misfit(Reached.LAYERS, f"{call.name} takes keys or values of another width than its queries")
    biases = torch.zeros(3 * layer.embed_dim) if layer.in_proj_bias is None else layer.in_proj_bias
    for x, weight, bias in zip(map(_by_token, call.inputs), layer.in_proj_weight.chunk(3), biases.chunk(3)):
        yield Product(call.name, x, functional.linear(x, weight, bias), weight, bias)
    bias = torch.zeros(layer.embed_dim) if layer.out_proj.bias is None else layer.out_proj.bias
    yield Product(call.name, torch.empty(0), _by_token(call.output), layer.out_proj.weight, bias)


def _as_product(call: Call) -> Product | None:
    """The matrix may be stored either way round, and with an axis for the heads."""
    x, y = _by_token(call.inputs[0]), _by_token(call.output)
    weights = sorted(call.layer.parameters(), key=lambda weight: -weight.numel())
    if len(x) != len(y) or len(weights) not in (1, 2) or weights[0].numel() != x.shape[1] * y.shape[1]:
        return None
    matrix, *others = weights
    bias = others[0].flatten() if others and others[0].numel() == y.shape[1] else torch.zeros(y.shape[1])
    for weight in (matrix.reshape(-1, x.shape[1]), matrix.reshape(x.shape[1], -1).T):
        output = functional.linear(x, weight, bias)
        if any(torch.allclose(after(output), y, rtol=1e-3, atol=1e-4) for after in _AFTER_A_PRODUCT):
            return Product(call.name, x, output, weight, bias)
    return None


def _as_norm(call: Call) -> Norm | None:
    """Fit a gain and a bias to its outputs. Inputs of many sizes bring out its epsilon."""
    shape, random = call.output.shape, torch.Generator().manual_seed(0)
    if len(call.inputs) > 1 or call.inputs[0].shape != shape or len(shape) > 3 or shape[-1] == 1:
        return None
    count = -(-_NORM_PROBE_ROWS * shape[-1] // shape.numel())
    x = torch.randn(count * shape.numel() // shape[-1], shape[-1], generator=random) + 0.5
    x *= torch.logspace(-2, 1, len(x))[:, None]
    try:
        y = torch.cat([call.layer(part.clone()).reshape(-1, shape[-1]) for part in x.view(count, *shape)]).double()
    except TypeError:  # it takes more than a norm does
        return None
    kinds: tuple[Literal["layer", "rms"], ...] = ("layer", "rms")
    fits = []
    for kind, epsilon in product(kinds, _EPSILONS):
        normed = (functional.layer_norm if kind == "layer" else functional.rms_norm)(
            x.double(), shape[-1:], eps=epsilon
        )
        centred = normed - normed.mean(0)
        weight = (centred * y).sum(0) / centred.square().sum(0)
        bias = y.mean(0) - weight * normed.mean(0)
        fits.append((error_of(normed * weight + bias, y), weight.float(), bias.float(), kind, epsilon))
    best = min(fits, key=lambda fit: fit[0])
    return (
        Norm(call.name, _by_token(call.inputs[0]), _by_token(call.output), *best[1:]) if best[0] < RECOGNISED else None
    )


def _by_token(x: Tensor) -> Tensor:
    """There is one row, so it does not matter whether the batch or the length comes first."""
    return x.flatten(0, 1).flatten(1) if x.ndim > 2 else x.reshape(-1, x.shape[-1])

"""Each operation that ONNX Runtime can fuse, beside its plain form.

The fused forms only take effect while exporting inside `fused()`. Run eagerly, they would return zeros.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model.architecture import Activation
from compress.model.positions import MASKED, Positions, split_heads

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "identity": lambda x: x,
}
_FUSED_ACTIVATIONS = {"gelu": "BiasGelu", "gelu_tanh": "FastGelu"}
_fusing = ContextVar("fusing", default=False)


@contextmanager
def fused(enabled: bool = True) -> Iterator[None]:
    token = _fusing.set(enabled)
    try:
        yield
    finally:
        _fusing.reset(token)


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn a (batch, length) mask of ones and zeros into the form that `attend` takes."""
    if _fusing.get():
        return mask.to(torch.int32)
    return ((mask.to(dtype) - 1) * -MASKED)[:, None, None, :]


def attend(queries: Tensor, x: Tensor, padding: Tensor, qkv: tuple[nn.Linear, ...], positions: Positions) -> Tensor:
    """queries: (batch, few, hidden). x: (batch, length, hidden). Returns (batch, few, heads * head_size)."""
    query, key, value = qkv
    if not _fusing.get():
        weights = attention_weights(query(queries), key(x), padding, positions)
        return (weights @ split_heads(value(x), positions.head_size)).transpose(1, 2).flatten(2)
    heads = query.out_features // positions.head_size
    if positions.is_idle:
        q, k, v = queries @ query.weight.T, x @ key.weight.T, x @ value.weight.T
        bias = torch.cat([query.bias, key.bias, value.bias])
        return _operator("MultiHeadAttention", q, k, v, bias, padding, num_heads=heads)
    q, k, added = positions(query(queries), key(x))
    return _operator("MultiHeadAttention", q, k, value(x), None, padding, added, num_heads=heads)


def attention_weights(q: Tensor, k: Tensor, padding: Tensor, positions: Positions) -> Tensor:
    """Returns (batch, heads, queries, keys)."""
    (q, k, added), size = positions(q, k), positions.head_size
    scores = split_heads(q * size**-0.5, size) @ split_heads(k, size).transpose(2, 3)
    return (scores + (padding if added is None else padding + added).to(scores.dtype)).softmax(-1)


def activate(x: Tensor, linear: nn.Linear, activation: Activation) -> Tensor:
    if _fusing.get() and activation in _FUSED_ACTIVATIONS:
        return _operator(_FUSED_ACTIVATIONS[activation], x @ linear.weight.T, linear.bias)
    return ACTIVATIONS[activation](linear(x))


def add(x: Tensor, y: Tensor) -> Tensor:
    """The sum that a norm follows."""
    # ONNX Runtime would turn Add into SkipLayerNormalization, which on a CPU takes several times as long as this.
    return torch.onnx.ops.symbolic("Sum", (y, x), dtype=x.dtype, shape=x.shape) if _fusing.get() else x + y


def _operator(name: str, first: Tensor, *rest: Tensor | None, **attributes: Any) -> Tensor:
    """Emit one of ONNX Runtime's operators. Each of them returns the shape of its first input."""
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}", (first, *rest), attributes, dtype=first.dtype, shape=first.shape, version=1
    )

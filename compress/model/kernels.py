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

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "tanh": torch.tanh,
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
    return ((mask.to(dtype) - 1) * 1e4)[:, None, None, :]


def attend(queries: Tensor, x: Tensor, padding: Tensor, qkv: tuple[nn.Linear, ...], head_size: int) -> Tensor:
    """queries: (batch, few, hidden). x: (batch, length, hidden). Returns (batch, few, heads * head_size)."""
    query, key, value = qkv
    if not _fusing.get():
        weights = attention_weights(query(queries), key(x), padding, head_size)
        return (weights @ _split_heads(value(x), head_size)).transpose(1, 2).flatten(2)
    q, k, v = queries @ query.weight.T, x @ key.weight.T, x @ value.weight.T
    bias = torch.cat([query.bias, key.bias, value.bias])
    return _operator("MultiHeadAttention", q, k, v, bias, padding, num_heads=query.out_features // head_size)


def attention_weights(q: Tensor, k: Tensor, padding: Tensor, head_size: int) -> Tensor:
    """Returns (batch, heads, queries, keys)."""
    scores = _split_heads(q * head_size**-0.5, head_size) @ _split_heads(k, head_size).transpose(2, 3)
    return (scores + padding.to(scores.dtype)).softmax(-1)


def activate(x: Tensor, linear: nn.Linear, activation: Activation) -> Tensor:
    if _fusing.get() and activation in _FUSED_ACTIVATIONS:
        return _operator(_FUSED_ACTIVATIONS[activation], x @ linear.weight.T, linear.bias)
    return ACTIVATIONS[activation](linear(x))


def add_and_norm(x: Tensor, inner: Tensor, linear: nn.Linear, norm: nn.LayerNorm) -> Tensor:
    if not _fusing.get():
        return norm(x + linear(inner))
    # ONNX Runtime would turn Add into SkipLayerNormalization, which on a CPU takes several times as long as this.
    return norm(torch.onnx.ops.symbolic("Sum", (linear(inner), x), dtype=x.dtype, shape=x.shape))


def _split_heads(x: Tensor, head_size: int) -> Tensor:
    return x.unflatten(-1, (-1, head_size)).transpose(1, 2)


def _operator(name: str, first: Tensor, *rest: Tensor, **attributes: Any) -> Tensor:
    """Emit one of ONNX Runtime's operators. Each of them returns the shape of its first input."""
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}", (first, *rest), attributes, dtype=first.dtype, shape=first.shape, version=1
    )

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

KeysAndValues = tuple[Tensor, Tensor]
"""Each is (rows, heads, tokens, head_size)."""

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "identity": lambda x: x,
}
_FUSED_ACTIVATIONS = {"gelu": "BiasGelu", "gelu_tanh": "FastGelu"}
# GroupQueryAttention takes heads of a multiple of this size, if it is to turn them.
_CACHED_HEAD_STEP = 16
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
    return mask.to(torch.int32) if _fusing.get() else _as_bias(mask, dtype)


def _as_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return ((mask.to(dtype) - 1) * -MASKED)[:, None, None, :]


def attend(
    queries: Tensor, x: Tensor, padding: Tensor | None, qkv: tuple[nn.Linear, ...], positions: Positions
) -> Tensor:
    """queries: (batch, few, hidden). x: (batch, length, hidden). Returns (batch, few, heads * head_size)."""
    query, key, value = qkv
    if not _fusing.get():
        weights = attention_weights(query(queries), key(x), padding, positions)
        return _mixed(weights, split_heads(value(x), positions.head_size), positions.group)
    heads = query.out_features // positions.head_size
    if positions.is_idle:
        q, k, v = queries @ query.weight.T, x @ key.weight.T, x @ value.weight.T
        bias = torch.cat([query.bias, key.bias, value.bias])
        if padding is not None and padding.is_floating_point():
            added = padding.expand(-1, -1, q.shape[1], -1)
            return _operator("MultiHeadAttention", q, k, v, bias, None, added, num_heads=heads)
        return _operator("MultiHeadAttention", q, k, v, bias, padding, num_heads=heads)
    q, k, added = positions(query(queries), key(x))
    return _operator("MultiHeadAttention", q, k, value(x), None, padding, added, num_heads=heads)


def attention_weights(q: Tensor, k: Tensor, padding: Tensor | None, positions: Positions) -> Tensor:
    """Returns (batch, heads, queries, keys)."""
    q, k, added = positions(q, k)
    bias = padding if added is None else added + (0 if padding is None else padding)
    return _weights(q, split_heads(k, positions.head_size), bias, positions.group)


def attend_to_past(
    q: Tensor, k: Tensor, v: Tensor, past: KeysAndValues, places: Tensor, positions: Positions
) -> tuple[Tensor, KeysAndValues]:
    """Write new tokens into the cache at `places`, (rows, new), and attend to all up to them. Return the cache too."""
    size, group = positions.head_size, positions.group
    if _fusing.get() and size % _CACHED_HEAD_STEP == 0:
        last, total, bias = places[:, -1].int(), places.max() + 1, None
        if positions.biases is not None:
            bias = positions.bias(places[:, :, None] - torch.arange(total.item()))
        turns = (None, None) if positions.rotary_base is None else positions.turns()
        heads: dict[str, Any] = {
            "num_heads": q.shape[2] // size,
            "kv_num_heads": k.shape[2] // size,
            "do_rotary": int(turns[0] is not None),
        }
        y, keys, values = torch.onnx.ops.symbolic_multi_out(
            "com.microsoft::GroupQueryAttention",
            (q, k, v, *past, last, total.int(), *turns, None, bias),
            heads,
            dtypes=[q.dtype] * 3,
            shapes=[x.shape for x in (q, *past)],
            version=1,
        )
        return y, (keys, values)
    new = (split_heads(x, size) for x in (positions.turned(k, places), v))
    keys, values = (old.scatter(2, places[:, None, :, None].expand_as(x), x) for old, x in zip(past, new))
    distance = places[:, :, None] - torch.arange(keys.shape[2], device=q.device)
    bias = (distance < 0)[:, None] * MASKED + (0 if positions.biases is None else positions.bias(distance))
    return _mixed(_weights(positions.turned(q, places), keys, bias, group), values, group), (keys, values)


def attend_to_source(q: Tensor, memory: KeysAndValues, mask: Tensor) -> Tensor:
    """q: (sources * beams, few, inner). mask: (sources, length). A source's beams share its memory.

    There is no fused form: for so few queries, MultiHeadAttention spends longer copying the memory than this takes.
    """
    keys, values = (x[:, :, None] for x in memory)
    heads, size = keys.shape[1], keys.shape[4]
    # Beside the product, ONNX Runtime would fold the scale into it, and lose its kernel for a single query.
    queries = (q * size**-0.5).reshape(mask.shape[0], -1, q.shape[1], heads, size).permute(0, 3, 1, 2, 4)
    scores = queries @ keys.transpose(3, 4)
    weights = (scores + _as_bias(mask, scores.dtype)[:, None]).softmax(-1)
    return (weights @ values).permute(0, 2, 3, 1, 4).reshape(q.shape)


def _weights(q: Tensor, keys: Tensor, bias: Tensor | None, group: int) -> Tensor:
    size = keys.shape[3]
    scores = split_heads(q * size**-0.5, size) @ _for_each_query_head(keys, group).transpose(2, 3)
    return (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1)


def _mixed(weights: Tensor, values: Tensor, group: int) -> Tensor:
    return (weights @ _for_each_query_head(values, group)).transpose(1, 2).flatten(2)


def _for_each_query_head(x: Tensor, group: int) -> Tensor:
    return x if group == 1 else x[:, :, None].expand(-1, -1, group, -1, -1).flatten(1, 2)


class RootMeanSquareNorm(nn.RMSNorm):
    eps: float

    def forward(self, x: Tensor) -> Tensor:
        if _fusing.get():
            settings: dict[str, Any] = {"axis": -1, "epsilon": self.eps}
            return torch.onnx.ops.symbolic(
                "SimplifiedLayerNormalization", (x, self.weight), settings, dtype=x.dtype, shape=x.shape
            )
        x = x.to(self.weight.dtype)
        return x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt() * self.weight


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

"""Longformer's sliding window as a mask over full attention, which can be traced for any length."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.models import longformer

from compress.model.positions import MASKED, split_heads


def densify(source: Any) -> None:
    source.base_model.forward = partial(_encode, source.base_model)


def attend(queries: Tensor, x: Tensor, layers: list[Any], heads: int, bias: Tensor) -> Tensor:
    q, k, v = (split_heads(layer(y), x.shape[2] // heads) for layer, y in zip(layers, (queries, x, x)))
    return functional.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)


def _encode(
    model: Any,
    input_ids: Tensor,
    attention_mask: Tensor | None = None,
    global_attention_mask: Tensor | None = None,
    token_type_ids: Tensor | None = None,
    **_: Any,
) -> Any:
    """Only the first token can be global, as it is for a classifier."""
    x, places = model.embeddings(input_ids, token_type_ids), torch.arange(input_ids.shape[1])
    padding = (torch.zeros_like(input_ids) if attention_mask is None else 1 - attention_mask)[:, None, None] * MASKED
    is_global = places == (-1 if global_attention_mask is None else 0)
    for layer in model.encoder.layer:
        own = layer.attention.self
        unseen = ((places[:, None] - places).abs() > own.one_sided_attn_window_size) & ~is_global
        y = attend(x, x, [own.query, own.key, own.value], own.num_heads, padding + unseen * MASKED)
        if global_attention_mask is not None:
            first = attend(x[:, :1], x, [own.query_global, own.key_global, own.value_global], own.num_heads, padding)
            y = torch.where(is_global[:, None], first, y)
        x = layer.ff_chunk(layer.attention.output(y, x))
    return longformer.modeling_longformer.LongformerBaseModelOutputWithPooling(last_hidden_state=x)

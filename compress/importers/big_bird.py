"""BigBird's sparse blocks as a mask over full attention, which can be traced for any length."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from compress.importers.longformer import attend
from compress.model.positions import MASKED


def densify(source: Any) -> None:
    if source.base_model.attention_type == "block_sparse":
        source.base_model.forward = partial(_encode, source.base_model)


@contextmanager
def staying_sparse(source: Any) -> Iterator[None]:
    """One short input would otherwise turn a BigBird to full attention for good."""
    yield
    if source.config.model_type == "big_bird":
        source.base_model.set_attention_type(source.config.attention_type)


def _encode(
    model: Any, input_ids: Tensor, attention_mask: Tensor | None = None, token_type_ids: Tensor | None = None, **_: Any
) -> Any:
    x = model.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
    bias = _bias(torch.ones_like(input_ids) if attention_mask is None else attention_mask, model.config)
    for layer in model.encoder.layer:
        own = layer.attention.self
        y = attend(x, x, [own.query, own.key, own.value], own.num_attention_heads, bias)
        x = layer.feed_forward_chunk(layer.attention.output(y, x))
    pooled = None if model.pooler is None else model.activation(model.pooler(x[:, 0]))
    return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=x, pooler_output=pooled)


def _bias(mask: Tensor, config: Any) -> Tensor:
    """Returns (batch, 1, queries, keys). A short row attends in full, as do the first and last blocks of a long one."""
    size, drawn = config.block_size, config.num_random_blocks
    blocks, lengths = torch.arange(mask.shape[1]) // size, mask.sum(1, keepdim=True)
    is_outer = (blocks == 0) | (blocks == (lengths - 1) // size)
    is_sparse = ~is_outer & (lengths > (5 + 2 * drawn) * size)
    unseen = ((blocks[:, None] - blocks).abs() > 1) & ~is_outer[:, None]
    # Outside of training, each of the "random" blocks is the first one again.
    sparse = unseen * MASKED + (blocks == 0) * math.log(1 + drawn)
    return (is_sparse[:, :, None] * sparse + (1 - mask[:, None]) * MASKED)[:, None]

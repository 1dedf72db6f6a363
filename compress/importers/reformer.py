"""Reformer without its branches on lengths and values, and with hashes that are the same in every call."""

from functools import partial
from math import lcm
from typing import Any

import torch
from torch import Tensor
from transformers.models import reformer


def fix_seed(source: Any) -> None:
    """Unless a model has a seed, it draws new hashes for each call and so does not even match itself."""
    for layer in _hashing_layers(source):
        layer.hash_seed = layer.hash_seed or 0


def unbranch(source: Any) -> None:
    model = source.base_model
    for layer in _hashing_layers(source):
        factors = [layer.num_buckets or 2] if not isinstance(layer.num_buckets, list) else layer.num_buckets
        shape = (layer.num_attention_heads, layer.attention_head_size, layer.num_hashes, sum(factors) // 2)
        layer.register_buffer("rotations", torch.randn(shape, generator=torch.Generator().manual_seed(layer.hash_seed)))
        layer._hash_vectors, layer._get_sorted_bucket_idx_and_undo_sorted_bucket_idx = (
            partial(_buckets, layer, factors),
            _order_and_back,
        )
    if model.config.axial_pos_embds:
        axes = model.embeddings.position_embeddings
        table = torch.cat([weight.expand(*axes.axial_pos_shape, -1) for weight in axes.weights], -1).flatten(0, -2)
        model.embeddings.position_embeddings = torch.nn.Embedding.from_pretrained(table)
    model.forward = partial(_encode, model)


def _hashing_layers(source: Any) -> list[Any]:
    return [layer for layer in source.modules() if type(layer).__name__ == "LSHSelfAttention"]


def _encode(model: Any, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Any:
    """Even a short input is padded to whole chunks. A lone chunk sees itself twice, which changes no softmax."""
    config, length = model.config, input_ids.shape[1]
    chunk = lcm(*(getattr(config, f"{kind}_attn_chunk_length") for kind in config.attn_layers))
    places = torch.arange((length + chunk - 1) // chunk * chunk)
    within, is_real = places.clamp(max=length - 1), places < length
    mask = (torch.ones_like(input_ids) if attention_mask is None else attention_mask)[:, within] * is_real
    x = model.embeddings(input_ids[:, within].masked_fill(~is_real, config.pad_token_id))
    hidden = model.encoder(x, attention_mask=mask, use_cache=False, orig_sequence_length=length).hidden_states
    return reformer.modeling_reformer.ReformerModelOutput(last_hidden_state=hidden[:, torch.arange(length)])


def _buckets(layer: Any, factors: list[int], vectors: Tensor, hashes: int, mask: Tensor) -> Tensor:
    """Padding gets a last bucket of its own."""
    rotated, buckets, count = torch.einsum("bmtd,mdhr->bmhtr", vectors, layer.rotations), torch.tensor(0), 1
    for factor, part in zip(factors, rotated.split([factor // 2 for factor in factors], -1)):
        buckets, count = buckets + count * torch.cat([part, -part], -1).argmax(-1), count * factor
    buckets = buckets.masked_fill(mask[:, None, None] == 0, count)
    return (buckets + torch.arange(hashes)[:, None] * (count + 1)).flatten(2)


def _order_and_back(length: int, buckets: Tensor, hashes: int) -> tuple[Tensor, Tensor]:
    order = (buckets * buckets.shape[2] + torch.arange(buckets.shape[2])).argsort(-1)
    return order, order.argsort(-1)

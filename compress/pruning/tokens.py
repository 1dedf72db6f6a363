"""Planning where an image's tokens are merged, and how many stay."""

import math

import torch

from compress.errors import InputError
from compress.model.architecture import Architecture
from compress.model.building import build
from compress.model.transformer import Transformer

# Merging takes time too, so it is done before every other layer. The first layers' tokens are not yet told apart.
EVERY = 2


def can_merge(sizes: Architecture) -> bool:
    return sizes.patching is not None and sizes.pooling == "first" and sizes.positions > 2


def with_merging(sizes: Architecture, fraction: float) -> Architecture:
    """Return sizes whose tokens fall in equal steps, until `fraction` of them has gone."""
    if not can_merge(sizes):
        raise InputError("--merge is for a model of images that answers from its first token, such as ViT.")
    end = max(len(sizes.layers) - 1, 1)
    places = range(min(EVERY, end - 1), end, EVERY)
    layers, length = [], sizes.positions
    for index, layer in enumerate(sizes.layers):
        kept = length
        if index in places and length > 2:
            planned = round(sizes.positions * (1 - fraction * (places.index(index) + 1) / len(places)))
            # Only every other token can be poured into a neighbour.
            kept = min(max(planned, math.ceil(length / 2) + 1), length)
        layers.append(layer.model_copy(update={"tokens": kept if kept < length else None}))
        length = kept
    return sizes.model_copy(update={"layers": tuple(layers)})


def merged_like(model: Transformer, plan: Architecture | None) -> Transformer:
    """Return the model with the plan's merging, or with none. Tokens are compared by the mean of a layer's keys."""
    sizes, kept = model.architecture, [layer.tokens for layer in plan.layers] if plan else [None] * len(model.layers)
    if not model.mergers and not any(kept):
        return model
    weights = {name: weight for name, weight in model.state_dict().items() if not name.startswith("mergers.")}
    keys = {index: layer.attention.key for index, layer in enumerate(model.own_layers) if layer.attention.units}
    for index in (index for index, tokens in enumerate(kept) if tokens):
        weight, bias = torch.eye(sizes.head_size, sizes.hidden), torch.zeros(sizes.head_size)
        if keys:
            key = keys[min(keys, key=lambda other: abs(other - index))]
            weight, bias = (x.unflatten(0, (-1, sizes.head_size)).mean(0) for x in (key.weight, key.bias))
        weights |= {f"mergers.{index}.key.weight": weight, f"mergers.{index}.key.bias": bias}
    layers = tuple(layer.model_copy(update={"tokens": tokens}) for layer, tokens in zip(sizes.layers, kept))
    return build(sizes.model_copy(update={"layers": layers}), weights)

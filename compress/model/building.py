"""Making Transformers from weights, and changing their layers in place."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from compress.model.architecture import Architecture
from compress.model.transformer import Transformer


def build(architecture: Architecture, weights: Mapping[str, Tensor]) -> Transformer:
    """Return a Transformer that holds these tensors. A missing or misshapen one is a RuntimeError."""
    with torch.device("meta"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Initializing zero-element tensors")
        model = Transformer(architecture)
    model.load_state_dict({name: tensor.detach().float().contiguous() for name, tensor in weights.items()}, assign=True)
    return model.requires_grad_(False).eval()


def set_weights(linear: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    """Give a layer new weights, of any size."""
    linear.weight = nn.Parameter(weight.contiguous(), requires_grad=False)
    linear.bias = nn.Parameter(bias.contiguous(), requires_grad=False)
    linear.out_features, linear.in_features = weight.shape


def rebuild(model: Transformer, **changes: Any) -> Transformer:
    """Return the model with an architecture that describes its layers as they now are."""
    units = [block.units for block in model.blocks]
    sizes = zip(model.architecture.layers, units[::2], units[1::2])
    layers = tuple(size.model_copy(update={"heads": heads, "ffn": ffn}) for size, heads, ffn in sizes)
    return build(model.architecture.model_copy(update={"layers": layers, **changes}), model.state_dict())


def copy(model: Transformer) -> Transformer:
    """Return a copy that can be changed freely. The word table, which no stage changes in place, is shared."""
    weights = model.state_dict()
    shared = "embeddings.words.weight"
    return build(model.architecture, {name: w if name == shared else w.clone() for name, w in weights.items()})


def for_inference(model: Transformer) -> Transformer:
    """Return the model with its word projection multiplied into the table, which makes it smaller and faster."""
    if model.embeddings.project is None:
        return model
    weights = model.state_dict()
    weights["embeddings.words.weight"] = weights["embeddings.words.weight"] @ weights.pop("embeddings.project.weight").T
    return build(model.architecture.model_copy(update={"word_size": model.embeddings.project.out_features}), weights)


def block_matrices(model: Transformer) -> dict[str, nn.Linear]:
    """Return, by name, the layers that hold nearly all of the arithmetic."""
    layers = model.layers.named_modules(prefix="layers")
    return {name: layer for name, layer in layers if isinstance(layer, nn.Linear) and layer.weight.numel()}


def count_parameters(model: Transformer) -> int:
    """Return how many ship, which is after any word projection has been multiplied into the table."""
    count, project = sum(weight.numel() for weight in model.parameters()), model.embeddings.project
    if project is None:
        return count
    return count - project.weight.numel() - model.architecture.vocabulary * (project.in_features - project.out_features)

"""Making Transformers from weights, and changing their layers in place."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from compress.model.architecture import SCORING_TABLE, Architecture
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
    return build(_as_it_is(model).model_copy(update=changes), model.state_dict())


def _as_it_is(model: Transformer) -> Architecture:
    layers = []
    for size, layer in zip(model.architecture.layers, model.own_layers):
        units = {"heads": layer.attention.units, "ffn": layer.feed_forward.units}
        cross_heads = None if layer.cross_attention is None else layer.cross_attention.units
        layers.append(size.model_copy(update=units | {"cross_heads": cross_heads}))
    encoder = None if model.encoder is None else _as_it_is(model.encoder)
    return model.architecture.model_copy(update={"layers": tuple(layers), "encoder": encoder})


def word_tables(model: Transformer) -> list[str]:
    """Return the names of the weights that have a row for each word. No stage changes them in place."""
    names = [name for name, _ in model.named_parameters() if name.endswith("embeddings.words.weight")]
    return sorted(names + [SCORING_TABLE] * model.architecture.scores_words)


def tied_tables(model: Transformer) -> dict[str, str]:
    """Return the word tables that repeat the first one, each with that one's name."""
    weights, (first, *others) = model.state_dict(), word_tables(model)
    return {name: first for name in others if torch.equal(weights[name], weights[first])}


def copy(model: Transformer) -> Transformer:
    """Return a copy that can be changed freely. The word tables are shared."""
    weights, shared = model.state_dict(), word_tables(model)
    return build(model.architecture, {name: w if name in shared else w.clone() for name, w in weights.items()})


def for_inference(model: Transformer) -> Transformer:
    """Return the model with its word projection multiplied into the table, which makes it smaller and faster."""
    if model.embeddings.project is None:
        return model
    weights = model.state_dict()
    weights["embeddings.words.weight"] = weights["embeddings.words.weight"] @ weights.pop("embeddings.project.weight").T
    return build(model.architecture.model_copy(update={"word_size": model.embeddings.project.out_features}), weights)


def block_matrices(model: Transformer) -> dict[str, nn.Linear]:
    """Return, by name, the layers that hold nearly all of the arithmetic."""
    layers = ((name, layer) for name, layer in model.named_modules() if "layers" in name.split("."))
    return {name: layer for name, layer in layers if isinstance(layer, nn.Linear) and layer.weight.numel()}


def block_weights(model: Transformer) -> int:
    return sum(layer.weight.numel() for layer in block_matrices(model).values())


def count_parameters(model: Transformer) -> int:
    """Return how many ship, which is after any word projection has been multiplied into the table."""
    tied, project = tied_tables(model), model.embeddings.project
    count = sum(weight.numel() for name, weight in model.named_parameters() if name not in tied)
    if project is None:
        return count
    return count - project.weight.numel() - model.architecture.vocabulary * (project.in_features - project.out_features)

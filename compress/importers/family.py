"""What an importer has to say about its family of models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from compress.errors import InputError
from compress.model.architecture import Activation, LayerSize, Pooling

Weights = dict[str, Tensor]

_ACTIVATIONS: dict[str, Activation] = {
    **{"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "gelu_fast": "gelu_tanh"},
    **{"relu": "relu", "silu": "silu", "swish": "silu", "tanh": "tanh", "identity": "identity"},
}
_TABLES = ("words", "positions", "segments", "biases", "keys", "queries")


class HeadNames(NamedTuple):
    """Their names for the parts of a head, from its last layer back."""

    output: str
    pooler: str | None = None
    activation: str = "identity"
    norm: str | None = None
    pooling: Pooling | None = None
    """If it is not the task's usual one."""


PLAIN_HEADS = {"TokenClassification": HeadNames("classifier"), "QuestionAnswering": HeadNames("qa_outputs")}


@dataclass(frozen=True)
class Family:
    sizes: Callable[[Any], dict[str, Any]]
    """Reads an `Architecture`'s fields, but for the head's, from a transformers configuration."""
    modules: Mapping[str, str]
    """Our modules' names to theirs, within their base model. `{}` stands for the layer's number."""
    heads: Callable[[Any], Mapping[str, HeadNames]]
    """By what follows `For` in the name of transformers' class."""
    adjust: Callable[[Weights, Weights, Any], None] = lambda ours, theirs, config: None
    """Does to our weights what renaming cannot."""

    def weights(self, theirs: Weights, config: Any) -> Weights:
        layers = range(config.num_hidden_layers)
        ours = renamed(theirs, {our.format(n): their.format(n) for our, their in self.modules.items() for n in layers})
        self.adjust(ours, theirs, config)
        return ours


def renamed(theirs: Weights, names: Mapping[str, str | None]) -> Weights:
    return {
        f"{our}.{kind}": theirs[f"{their}.{kind}"].to("cpu", torch.float32, copy=True)
        for our, their in names.items()
        for kind in ("weight", "bias")
        if f"{their}.{kind}" in theirs
    }


def with_biases(weights: Weights) -> Weights:
    """Every layer of ours has a bias, since refitting needs one."""
    owners = (name.removesuffix(".weight") for name in weights if name.endswith(".weight"))
    layers = (owner for owner in owners if not owner.endswith(_TABLES))
    return {f"{layer}.bias": torch.zeros(len(weights[f"{layer}.weight"])) for layer in layers} | weights


def common_sizes(config: Any) -> dict[str, Any]:
    """What most configurations call by BERT's names."""
    width = getattr(config, "embedding_size", config.hidden_size)
    return {
        "vocabulary": config.vocab_size,
        "positions": config.max_position_embeddings,
        "segments": getattr(config, "type_vocab_size", 0),
        "word_size": width,
        "embedding_size": None if width == config.hidden_size else width,
        "hidden": config.hidden_size,
        "head_size": config.hidden_size // config.num_attention_heads,
    }


def bert_sizes(config: Any) -> dict[str, Any]:
    return common_sizes(config) | {
        "layers": [LayerSize(heads=config.num_attention_heads, ffn=config.intermediate_size)]
        * config.num_hidden_layers,
        "activation": activation(config.hidden_act),
        "norm_epsilon": config.layer_norm_eps,
    }


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise InputError(f"The activation '{name}' is not supported. These are: {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]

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
    bias: str | None = None
    """If the output layer's is kept apart from it."""


WORD_HEAD = HeadNames("lm_head")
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

    def weights(self, theirs: Weights, config: Any, head: Weights) -> Weights:
        layers = range(max(config.num_hidden_layers, getattr(config, "decoder_layers", 0)))
        ours = renamed(theirs, {our.format(n): their.format(n) for our, their in self.modules.items() for n in layers})
        ours |= head
        self.adjust(ours, theirs, config)
        return ours


def renamed(theirs: Weights, names: Mapping[str, str | None]) -> Weights:
    return {
        f"{our}.{kind}": theirs[f"{their}.{kind}"].to("cpu", torch.float32, copy=True)
        for our, their in names.items()
        for kind in ("weight", "bias")
        if f"{their}.{kind}" in theirs
    }


def read_through(norms: Mapping[str, str], layers: int, final: str) -> dict[str, str | None]:
    """Name a pre-norm model's norms. Each of its blocks opens with one, which for us closes the block before."""
    ours = ["embeddings.norm", *(f"layers.{layer}.{block}.norm" for layer in range(layers) for block in norms)]
    return dict(zip(ours, [*(norm.format(layer) for layer in range(layers) for norm in norms.values()), final]))


def split(weights: Weights, block: str, parts: list[str]) -> None:
    """Cut a block's layer `joined` into equal parts."""
    for kind in ("weight", "bias"):
        if (joined := weights.pop(f"{block}.joined.{kind}", None)) is not None:
            weights |= {f"{block}.{part}.{kind}": x.clone() for part, x in zip(parts, joined.chunk(len(parts)))}


def with_biases(weights: Weights, norms_too: bool) -> Weights:
    """Every layer of ours has a bias, since refitting needs one."""
    owners = (name.removesuffix(".weight") for name in weights if name.endswith(".weight"))
    layers = (owner for owner in owners if not owner.endswith(_TABLES) and (norms_too or not owner.endswith("norm")))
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

"""The sizes and switches that describe a Transformer, layer by layer."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from compress.settings import Sparsity, Strict

Activation = Literal["gelu", "gelu_tanh", "relu", "tanh"]


class LayerSize(Strict):
    """A size of zero means that the block has been removed."""

    heads: NonNegativeInt
    ffn: NonNegativeInt


class Architecture(Strict):
    vocabulary: PositiveInt
    positions: PositiveInt
    segments: NonNegativeInt
    word_size: PositiveInt
    hidden: PositiveInt
    head_size: PositiveInt
    layers: tuple[LayerSize, ...]
    activation: Activation
    norm_epsilon: float
    pooler_size: PositiveInt
    pooler_activation: Activation
    outputs: PositiveInt
    sparsity: Sparsity | None = None

"""The sizes and switches that describe a Transformer, layer by layer."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from compress.choices import OutputKind
from compress.settings import Sparsity, Strict

Activation = Literal["gelu", "gelu_tanh", "relu", "silu", "tanh", "identity"]
Pooling = Literal["first", "last", "mean", "weighted_mean", "root_mean", "max", "focus", "none"]
"""Which tokens the head reads. With `none`, it answers for each of them."""


class LayerSize(Strict):
    """A size of zero means that the block has been removed."""

    heads: NonNegativeInt
    ffn: NonNegativeInt
    rotary_base: PositiveFloat | None = None
    reach: PositiveInt | None = None
    """How many tokens to either side attention sees, if not all."""


class Relative(Strict):
    """Attention by distance: a bias for each head, as in MPNet, or queries and keys of its own, as in DeBERTa."""

    kind: Literal["bias", "disentangled"]
    buckets: PositiveInt
    farthest: PositiveInt | None
    """Buckets grow logarithmically up to this distance. Without it, each distance has its own."""


class Architecture(Strict):
    vocabulary: PositiveInt
    positions: PositiveInt
    learned_positions: bool = True
    relative: Relative | None = None
    segments: NonNegativeInt
    word_size: PositiveInt
    embedding_size: PositiveInt | None = None
    """Where the embeddings are summed and normed at a width of their own, and then projected."""
    hidden: PositiveInt
    head_size: PositiveInt
    layers: tuple[LayerSize, ...]
    activation: Activation
    gated: bool = False
    pre_norm: bool = False
    norm_epsilon: float
    pooling: Pooling = "first"
    pooler_size: NonNegativeInt = 0
    pooler_activation: Activation = "identity"
    pooler_norm: bool = False
    outputs: NonNegativeInt = 0
    """Zero means that the head has no output layer."""
    unit_length: bool = False
    kind: OutputKind = "class"
    sparsity: Sparsity | None = None

    @property
    def has_plain_attention(self) -> bool:
        return self.relative is None and not any(layer.rotary_base for layer in self.layers)

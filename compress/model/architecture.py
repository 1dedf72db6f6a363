"""The sizes and switches that describe a Transformer, layer by layer."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from compress.choices import OutputKind
from compress.settings import Sparsity, Strict

MOST_LAYERS = 1024
SCORING_TABLE = "head.output.weight"
"""In a model whose outputs are words, this has a row for each."""

Activation = Literal["gelu", "gelu_tanh", "relu", "silu", "tanh", "identity"]
Pooling = Literal["first", "last", "mean", "weighted_mean", "root_mean", "max", "focus", "none"]
"""Which tokens the head reads. With `none`, it answers for each of them."""


class LayerSize(Strict):
    """A size of zero means that the block has been removed."""

    heads: NonNegativeInt
    """Of keys and values. Each serves a `group` of query heads."""
    ffn: NonNegativeInt
    cross_heads: NonNegativeInt | None = None
    """Those that attend to the encoder, if there is one."""
    rotary_base: PositiveFloat | None = None
    reach: PositiveInt | None = None
    """How many tokens to either side attention sees, if not all."""
    tokens: PositiveInt | None = None
    """How many an image's are merged into before this layer."""


class BlockSize(NamedTuple):
    field: str
    """The one of `LayerSize` that counts its units."""
    units: int


class Relative(Strict):
    """Attention by distance: a bias for each head, as in MPNet, or queries and keys of its own, as in DeBERTa."""

    kind: Literal["bias", "disentangled"]
    buckets: PositiveInt
    farthest: PositiveInt | None
    """Buckets grow logarithmically up to this distance. Without it, each distance has its own."""


class Patching(Strict):
    height: PositiveInt
    width: PositiveInt
    patch: PositiveInt
    leading: PositiveInt
    """How many tokens come before the patches."""


class Architecture(Strict):
    vocabulary: PositiveInt
    patching: Patching | None = None
    """For images. The `vocabulary` is then the values in a patch."""
    bands: PositiveInt | None = None
    """For sound: how many its spectrogram has."""
    positions: PositiveInt
    learned_positions: bool = True
    reads_forwards: bool = False
    """Whether each token of an encoder sees only those before it, as in CLIP's text tower."""
    relative: Relative | None = None
    rotary_stretch: tuple[PositiveFloat, ...] | None = None
    """How many times slower than usual each pair of a head's channels turns."""
    segments: NonNegativeInt
    word_size: PositiveInt
    embedding_size: PositiveInt | None = None
    """Where the embeddings are summed and normed at a width of their own, and then projected."""
    hidden: PositiveInt
    head_size: PositiveInt
    group: PositiveInt = 1
    layers: Annotated[tuple[LayerSize, ...], Field(max_length=MOST_LAYERS)]
    activation: Activation
    gated: bool = False
    pre_norm: bool = False
    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float
    embedding_norm: Literal["applied", "read", "none"] = "applied"
    """With `read`, the first block reads through it, and the residual goes round it."""
    final_norm: bool = True
    """Without it, the head of a pre-norm model reads the residual as it is."""
    pooling: Pooling = "first"
    pooler_size: NonNegativeInt = 0
    pooler_activation: Activation = "identity"
    pooler_norm: bool = False
    outputs: NonNegativeInt = 0
    """Zero means that the head has no output layer."""
    unit_length: bool = False
    kind: OutputKind = "class"
    sparsity: Sparsity | None = None
    encoder: Architecture | None = None

    @property
    def is_causal(self) -> bool:
        return self.kind == "tokens"

    @property
    def has_features(self) -> bool:
        """Whether it takes an image or a sound in place of ids. Those are never padded."""
        return self.patching is not None or self.bands is not None

    @property
    def scores_words(self) -> bool:
        return self.is_causal or self.pooling == "focus"

    @property
    def blocks(self) -> list[BlockSize]:
        """In the order in which they run, the encoder's first."""
        sizes = ((field, getattr(layer, field)) for layer in self.layers for field in ("heads", "cross_heads", "ffn"))
        own = [BlockSize(field, units) for field, units in sizes if units is not None]
        return own if self.encoder is None else self.encoder.blocks + own

    @property
    def units(self) -> dict[str, int]:
        """How many `heads` there are in all, and how many neurons, as `ffn`."""
        neurons = sum(size.units for size in self.blocks if size.field == "ffn")
        return {"heads": sum(size.units for size in self.blocks) - neurons, "ffn": neurons}

"""The residual blocks that encoders and decoders are made of."""

from typing import NamedTuple

from torch import Tensor, nn

from compress.model import kernels
from compress.model.architecture import Architecture, LayerSize
from compress.model.kernels import KeysAndValues
from compress.model.positions import Positions, split_heads


class State(NamedTuple):
    """What passes from block to block, each (batch, length, hidden). The two differ only in pre-norm models."""

    normed: Tensor
    """What the next block reads."""
    residual: Tensor
    """What it adds its output to."""


class Context(NamedTuple):
    """What attention needs beside the state."""

    padding: Tensor | None
    """From `kernels.padding_bias` or a `Merger`. In a step of decoding, the new tokens' places, (rows, new)."""
    source: Tensor | None = None
    """The encoder's output."""
    source_mask: Tensor | None = None
    cache: dict[nn.Module, KeysAndValues] | None = None
    """In a step of decoding, each attention block's own."""


def new_norm(architecture: Architecture, width: int) -> nn.LayerNorm | nn.RMSNorm:
    kind = nn.LayerNorm if architecture.norm == "layer" else kernels.RootMeanSquareNorm
    return kind(width, architecture.norm_epsilon)


class Block(nn.Module):
    """A residual block: `norm(x + output(inner(x)))`. Its units, heads or neurons, are what pruning removes.

    A pre-norm model has the same form. There a block's norm is the one that its successor reads through,
    and the residual goes round it.
    """

    unit_size = 1
    # Where the head reads one token, the last layer computes no other.
    first_token_only = False

    def __init__(self, architecture: Architecture, inner_size: int) -> None:
        super().__init__()
        self.pre_norm = architecture.pre_norm
        self.output = nn.Linear(inner_size, architecture.hidden)
        self.norm: nn.Module = new_norm(architecture, architecture.hidden)

    @property
    def units(self) -> int:
        return self.output.in_features // self.unit_size

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        """The layers that read the block's input. Their rows line up with the columns of `output`."""
        raise NotImplementedError

    def inner(self, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def needed(self, x: Tensor) -> Tensor:
        return x[:, :1] if self.first_token_only else x

    def close(self, summed: Tensor) -> State:
        normed = self.norm(summed)
        return State(normed, summed if self.pre_norm else normed)

    def forward(self, state: State, context: Context) -> State:
        residual = self.needed(state.residual)
        if self.units == 0:
            return self.close(residual + self.output.bias)
        return self.close(kernels.add(residual, self.output(self.inner(state.normed, context))))


class Attention(Block):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        self.unit_size = architecture.head_size * architecture.group
        super().__init__(architecture, size.heads * self.unit_size)
        self.query = nn.Linear(architecture.hidden, size.heads * self.unit_size)
        self.key = nn.Linear(architecture.hidden, size.heads * architecture.head_size)
        self.value = nn.Linear(architecture.hidden, size.heads * architecture.head_size)
        self.positions = Positions(architecture, size)

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return self.query, self.key, self.value

    def inner(self, x: Tensor, context: Context) -> Tensor:
        if context.cache is None:
            return kernels.attend(self.needed(x), x, context.padding, self.readers, self.positions)
        assert context.padding is not None
        q, k, v = (reader(x) for reader in self.readers)
        y, context.cache[self] = kernels.attend_to_past(q, k, v, context.cache[self], context.padding, self.positions)
        return y

    def pattern(self, x: Tensor, padding: Tensor | None) -> Tensor:
        """Where each token looks, averaged over the heads: (batch, queries, keys)."""
        return kernels.attention_weights(self.query(self.needed(x)), self.key(x), padding, self.positions).mean(1)


class CrossAttention(Attention):
    def __init__(self, architecture: Architecture, heads: int) -> None:
        super().__init__(architecture.model_copy(update={"relative": None}), LayerSize(heads=heads, ffn=0))
        source = (architecture.encoder or architecture).hidden
        self.key, self.value = (nn.Linear(source, heads * self.unit_size) for _ in range(2))

    def remember(self, source: Tensor) -> KeysAndValues:
        keys, values = (split_heads(reader(source), self.unit_size) for reader in (self.key, self.value))
        return keys, values

    def inner(self, x: Tensor, context: Context) -> Tensor:
        assert context.source_mask is not None
        memory = self.remember(context.source) if context.source is not None else (context.cache or {})[self]
        return kernels.attend_to_source(self.query(x), memory, context.source_mask)


class FeedForward(Block):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__(architecture, size.ffn)
        self.activation = architecture.activation
        self.expand = nn.Linear(architecture.hidden, size.ffn)
        self.gate = nn.Linear(architecture.hidden, size.ffn) if architecture.gated else None

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return (self.expand,) if self.gate is None else (self.expand, self.gate)

    def inner(self, x: Tensor, context: Context) -> Tensor:
        active = kernels.activate(x, self.expand, self.activation)
        return active if self.gate is None else active * self.gate(x)

"""One Transformer for every family, in which each layer has sizes of its own."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from compress.model import kernels
from compress.model.architecture import Architecture, LayerSize
from compress.model.head import Head
from compress.model.positions import Positions


class State(NamedTuple):
    """What passes from block to block, each (batch, length, hidden). The two differ only in pre-norm models."""

    normed: Tensor
    """What the next block reads."""
    residual: Tensor
    """What it adds its output to."""


class Embeddings(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        word_size, width = architecture.word_size, architecture.embedding_size or architecture.hidden
        self.words = nn.Embedding(architecture.vocabulary, word_size)
        # A narrowed model keeps the original word table and learns one projection of it,
        # so that words which training never saw move along with those it did.
        self.project = nn.Linear(word_size, width, bias=False) if word_size != width else None
        self.positions = nn.Embedding(architecture.positions, width) if architecture.learned_positions else None
        self.segments = nn.Embedding(architecture.segments, width) if architecture.segments else None
        self.norm = nn.LayerNorm(width, architecture.norm_epsilon)
        self.widen = nn.Linear(width, architecture.hidden) if architecture.embedding_size else None

    def summed(self, ids: Tensor, segments: Tensor | None) -> Tensor:
        x = self.words(ids)
        if self.project is not None:
            x = self.project(x)
        if self.positions is not None:
            x = x + self.positions(torch.arange(ids.shape[1], device=ids.device))
        if self.segments is not None:
            x = x + self.segments(torch.zeros_like(ids) if segments is None else segments)
        return x

    def forward(self, ids: Tensor, segments: Tensor | None) -> State:
        x = self.norm(self.summed(ids, segments))
        x = x if self.widen is None else self.widen(x)
        return State(x, x)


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
        self.norm = nn.LayerNorm(architecture.hidden, architecture.norm_epsilon)

    @property
    def units(self) -> int:
        return self.output.in_features // self.unit_size

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        """The layers that read the block's input. Their rows line up with the columns of `output`."""
        raise NotImplementedError

    def inner(self, x: Tensor, padding: Tensor) -> Tensor:
        raise NotImplementedError

    def needed(self, x: Tensor) -> Tensor:
        return x[:, :1] if self.first_token_only else x

    def close(self, summed: Tensor) -> State:
        normed = self.norm(summed)
        return State(normed, summed if self.pre_norm else normed)

    def forward(self, state: State, padding: Tensor) -> State:
        residual = self.needed(state.residual)
        if self.units == 0:
            return self.close(residual + self.output.bias)
        return self.close(kernels.add(residual, self.output(self.inner(state.normed, padding))))


class Attention(Block):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        inner_size = size.heads * architecture.head_size
        super().__init__(architecture, inner_size)
        self.unit_size = architecture.head_size
        self.query = nn.Linear(architecture.hidden, inner_size)
        self.key = nn.Linear(architecture.hidden, inner_size)
        self.value = nn.Linear(architecture.hidden, inner_size)
        self.positions = Positions(architecture, size)

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return self.query, self.key, self.value

    def inner(self, x: Tensor, padding: Tensor) -> Tensor:
        return kernels.attend(self.needed(x), x, padding, self.readers, self.positions)

    def pattern(self, x: Tensor, padding: Tensor) -> Tensor:
        """Where each token looks, averaged over the heads: (batch, queries, keys)."""
        return kernels.attention_weights(self.query(self.needed(x)), self.key(x), padding, self.positions).mean(1)


class FeedForward(Block):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__(architecture, size.ffn)
        self.activation = architecture.activation
        self.expand = nn.Linear(architecture.hidden, size.ffn)
        self.gate = nn.Linear(architecture.hidden, size.ffn) if architecture.gated else None

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return (self.expand,) if self.gate is None else (self.expand, self.gate)

    def inner(self, x: Tensor, padding: Tensor) -> Tensor:
        active = kernels.activate(x, self.expand, self.activation)
        return active if self.gate is None else active * self.gate(x)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__()
        self.attention = Attention(architecture, size)
        self.feed_forward = FeedForward(architecture, size)


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.embeddings = Embeddings(architecture)
        self.layers = nn.ModuleList(Layer(architecture, size) for size in architecture.layers)
        self.head = Head(architecture)
        self.blocks[-2].first_token_only = architecture.pooling == "first"

    @property
    def blocks(self) -> list[Block]:
        layers = cast(Iterator[Layer], self.layers)
        return [block for layer in layers for block in (layer.attention, layer.feed_forward)]

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        focus: Tensor | None = None,
    ) -> Tensor:
        """`focus` is (batch, 1) and the others (batch, length). Returns (batch, outputs), or that for each token."""
        state = self.embeddings(input_ids, token_type_ids)
        padding = kernels.padding_bias(attention_mask, state.normed.dtype)
        for block in self.blocks:
            state = block(state, padding)
        return self.head(state.normed, attention_mask, focus)

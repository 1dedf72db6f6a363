"""One Transformer for every family, in which each layer has sizes of its own."""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor, nn

from compress.model import kernels
from compress.model.architecture import Architecture, LayerSize


class Embeddings(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        word_size, hidden = architecture.word_size, architecture.hidden
        self.words = nn.Embedding(architecture.vocabulary, word_size)
        # A narrowed model keeps the original word table and learns one projection of it,
        # so that words which training never saw move along with those it did.
        self.project = nn.Linear(word_size, hidden, bias=False) if word_size != hidden else None
        self.positions = nn.Embedding(architecture.positions, hidden)
        self.segments = nn.Embedding(architecture.segments, hidden) if architecture.segments else None
        self.norm = nn.LayerNorm(hidden, architecture.norm_epsilon)

    def summed(self, ids: Tensor, segments: Tensor | None) -> Tensor:
        x = self.words(ids)
        if self.project is not None:
            x = self.project(x)
        x = x + self.positions(torch.arange(ids.shape[1], device=ids.device))
        if self.segments is not None:
            x = x + self.segments(torch.zeros_like(ids) if segments is None else segments)
        return x

    def forward(self, ids: Tensor, segments: Tensor | None) -> Tensor:
        return self.norm(self.summed(ids, segments))


class Block(nn.Module):
    """A residual block: `norm(x + output(inner(x)))`. Its units, heads or neurons, are what pruning removes."""

    unit_size = 1
    # The classifier reads one token, so the last layer computes no other.
    first_token_only = False

    def __init__(self, architecture: Architecture, inner_size: int) -> None:
        super().__init__()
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

    def residual(self, x: Tensor) -> Tensor:
        return x[:, :1] if self.first_token_only else x

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        if self.units == 0:
            return self.norm(self.residual(x) + self.output.bias)
        return kernels.add_and_norm(self.residual(x), self.inner(x, padding), self.output, self.norm)


class Attention(Block):
    def __init__(self, architecture: Architecture, heads: int) -> None:
        inner_size = heads * architecture.head_size
        super().__init__(architecture, inner_size)
        self.unit_size = architecture.head_size
        self.query = nn.Linear(architecture.hidden, inner_size)
        self.key = nn.Linear(architecture.hidden, inner_size)
        self.value = nn.Linear(architecture.hidden, inner_size)

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return self.query, self.key, self.value

    def inner(self, x: Tensor, padding: Tensor) -> Tensor:
        return kernels.attend(self.residual(x), x, padding, self.readers, self.unit_size)

    def pattern(self, x: Tensor, padding: Tensor) -> Tensor:
        """Where each token looks, averaged over the heads: (batch, queries, keys)."""
        return kernels.attention_weights(self.query(self.residual(x)), self.key(x), padding, self.unit_size).mean(1)


class FeedForward(Block):
    def __init__(self, architecture: Architecture, neurons: int) -> None:
        super().__init__(architecture, neurons)
        self.activation = architecture.activation
        self.expand = nn.Linear(architecture.hidden, neurons)

    @property
    def readers(self) -> tuple[nn.Linear, ...]:
        return (self.expand,)

    def inner(self, x: Tensor, padding: Tensor) -> Tensor:
        return kernels.activate(x, self.expand, self.activation)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__()
        self.attention = Attention(architecture, size.heads)
        self.feed_forward = FeedForward(architecture, size.ffn)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        return self.feed_forward(self.attention(x, padding), padding)


class ClassifierHead(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.activation = architecture.pooler_activation
        self.pooler = nn.Linear(architecture.hidden, architecture.pooler_size)
        self.output = nn.Linear(architecture.pooler_size, architecture.outputs)

    def forward(self, x: Tensor) -> Tensor:
        """x: (batch, 1, hidden). Returns (batch, outputs)."""
        return self.output(kernels.activate(x, self.pooler, self.activation)[:, 0])


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.embeddings = Embeddings(architecture)
        self.layers = nn.ModuleList(Layer(architecture, size) for size in architecture.layers)
        self.head = ClassifierHead(architecture)
        self.blocks[-2].first_token_only = True

    @property
    def blocks(self) -> list[Block]:
        layers = cast(Iterator[Layer], self.layers)
        return [block for layer in layers for block in (layer.attention, layer.feed_forward)]

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """Each input is (batch, length). Returns logits, (batch, outputs)."""
        x = self.embeddings(input_ids, token_type_ids)
        padding = kernels.padding_bias(attention_mask, x.dtype)
        for layer in self.layers:
            x = layer(x, padding)
        return self.head(x)

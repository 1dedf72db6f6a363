"""One Transformer for every family, in which each layer has sizes of its own."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn

from compress.model import kernels
from compress.model.architecture import Architecture, LayerSize
from compress.model.blocks import Attention, Block, Context, CrossAttention, FeedForward, State, new_norm
from compress.model.frontends import new_frontend
from compress.model.head import Head
from compress.model.merging import Merger
from compress.model.positions import MASKED


class Embeddings(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        word_size, width = architecture.word_size, architecture.embedding_size or architecture.hidden
        self.words: Any = new_frontend(architecture)
        # A narrowed model keeps the original word table and learns one projection of it,
        # so that words which training never saw move along with those it did.
        self.project = nn.Linear(word_size, width, bias=False) if word_size != width else None
        self.positions = nn.Embedding(architecture.positions, width) if architecture.learned_positions else None
        self.segments = nn.Embedding(architecture.segments, width) if architecture.segments else None
        self.norm = nn.Identity() if architecture.embedding_norm == "none" else new_norm(architecture, width)
        self.is_norm_applied = architecture.embedding_norm == "applied"
        self.widen = nn.Linear(width, architecture.hidden) if architecture.embedding_size else None

    def summed(self, ids: Tensor, segments: Tensor | None, places: Tensor | None = None) -> Tensor:
        x = self.words(ids)
        if self.project is not None:
            x = self.project(x)
        if self.positions is not None:
            x = x + self.positions(torch.arange(x.shape[1], device=ids.device) if places is None else places)
        if self.segments is not None:
            x = x + self.segments(torch.zeros_like(ids) if segments is None else segments)
        return x

    def forward(self, ids: Tensor, segments: Tensor | None, places: Tensor | None = None) -> State:
        x = self.norm(summed := self.summed(ids, segments, places))
        x = x if self.widen is None else self.widen(x)
        return State(x, x if self.is_norm_applied else summed)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__()
        self.attention = Attention(architecture, size)
        self.cross_attention = None if size.cross_heads is None else CrossAttention(architecture, size.cross_heads)
        self.feed_forward = FeedForward(architecture, size)

    @property
    def blocks(self) -> list[Block]:
        return [block for block in (self.attention, self.cross_attention, self.feed_forward) if block is not None]


class Transformer(nn.Module):
    """An encoder or a decoder. A decoder may have an encoder, which is a Transformer with an empty head."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = None if architecture.encoder is None else Transformer(architecture.encoder)
        self.embeddings = Embeddings(architecture)
        self.layers = nn.ModuleList(Layer(architecture, size) for size in architecture.layers)
        merging = ((index, size.tokens) for index, size in enumerate(architecture.layers) if size.tokens)
        self.mergers = nn.ModuleDict({str(index): Merger(architecture, kept) for index, kept in merging})
        self.head = Head(architecture)
        self.blocks[-2].first_token_only = architecture.pooling == "first"
        if not architecture.final_norm:
            self.blocks[-1].norm = nn.Identity()

    @property
    def own_layers(self) -> list[Layer]:
        return list(cast(Iterator[Layer], self.layers))

    @property
    def own_blocks(self) -> list[Block]:
        return [block for layer in self.own_layers for block in layer.blocks]

    @property
    def stacks(self) -> list[Transformer]:
        return [self] if self.encoder is None else [self.encoder, self]

    @property
    def blocks(self) -> list[Block]:
        return [block for stack in self.stacks for block in stack.own_blocks]

    def begin(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        source_ids: Tensor | None = None,
        source_mask: Tensor | None = None,
    ) -> tuple[State, Context]:
        """Return what the first of its own blocks takes."""
        state = self.embeddings(input_ids, token_type_ids)
        padding = self.padding(attention_mask, state.normed.dtype)
        if self.encoder is None or source_mask is None:
            return state, Context(padding)
        return state, Context(padding, self.encoder(source_ids, source_mask), source_mask)

    def padding(self, mask: Tensor, dtype: torch.dtype) -> Tensor | None:
        if self.architecture.has_features:
            return None
        if not self.architecture.is_causal:
            return kernels.padding_bias(mask, dtype)
        # Rows are padded at their ends, which no real token of a decoder sees.
        return torch.full((1, 1, mask.shape[1], mask.shape[1]), MASKED, dtype=dtype, device=mask.device).triu(1)

    def through_blocks(self, state: State, context: Context) -> Tensor:
        for index, layer in enumerate(self.own_layers):
            if str(index) in self.mergers:
                state, context = self.mergers[str(index)](state, context)
            for block in layer.blocks:
                state = block(state, context)
        return state.normed

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        focus: Tensor | None = None,
        source_ids: Tensor | None = None,
        source_mask: Tensor | None = None,
    ) -> Tensor:
        """`focus` is (batch, 1) and the others (batch, length). Returns (batch, outputs), or that for each token.

        An image or a sound takes the place of its ids.
        """
        x = self.through_blocks(*self.begin(input_ids, attention_mask, token_type_ids, source_ids, source_mask))
        return self.head(x, attention_mask, focus)

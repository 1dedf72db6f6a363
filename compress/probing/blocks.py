"""What a block does between its products. Each possibility is tried against what the block was seen to give."""

from itertools import permutations, product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from compress.importers.family import Weights
from compress.model.architecture import Activation
from compress.model.kernels import ACTIVATIONS
from compress.model.positions import rotated, split_heads
from compress.probing.misfit import RECOGNISED, Misfit, Reached, error_of
from compress.probing.watching import Product

ROTARY_BASES = (1e4, 1e5, 5e5, 1e6)


class Block(NamedTuple):
    readers: list[Product]
    """Those that read its input: one for each part, one for all of them, or one for each part of each head."""
    writer: Product

    @property
    def inner_size(self) -> int:
        return self.writer.weight.shape[1]

    @property
    def parts(self) -> float:
        return sum(len(reader.weight) for reader in self.readers) / self.inner_size

    def joined(self, field: str) -> Tensor:
        """Return the readers' weights, biases or outputs, with a row for each output."""
        return torch.cat([x.output.T if field == "output" else getattr(x, field) for x in self.readers])

    def error(self, inner: Tensor) -> float:
        return error_of(functional.linear(inner, self.writer.weight, self.writer.bias), self.writer.output)


class Attending(NamedTuple):
    head_size: int
    by_head: bool
    """Whether each head's query, key and value lie together."""
    order: tuple[int, ...]
    """Where the query, the key and the value are among the three."""
    gain: float
    """Of the scores, over the usual scale."""
    is_causal: bool
    rotary_base: float | None = None
    turns_neighbours: bool = False
    """Whether a channel turns with the next one, where ours turns with the one half a head on."""

    def split(self, x: Tensor) -> dict[str, Tensor]:
        if self.by_head:
            x = x.unflatten(0, (-1, 3, self.head_size)).transpose(0, 1).flatten(0, 2)
        query, key, value = (x.chunk(3)[at] for at in self.order)
        if self.turns_neighbours:
            query, key = (
                x.unflatten(0, (-1, self.head_size // 2, 2)).transpose(1, 2).flatten(0, 2) for x in (query, key)
            )
        return {"query": query * self.gain, "key": key, "value": value}

    def inner(self, outputs: Tensor) -> Tensor:
        q, k, v = (x.T[None] for x in self.split(outputs).values())
        if self.rotary_base is not None:
            q, k = (rotated(x, self.head_size, self.rotary_base) for x in (q, k))
        q, k, v = (split_heads(x, self.head_size) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)[0].transpose(0, 1).flatten(1)


class Feeding(NamedTuple):
    activation: Activation
    parts: tuple[str, ...]

    def split(self, x: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.parts, x.chunk(len(self.parts))))

    def inner(self, outputs: Tensor) -> Tensor:
        parts = self.split(outputs)
        return (ACTIVATIONS[self.activation](parts["expand"]) * parts.get("gate", 1)).T


def how_it_attends(block: Block) -> Attending:
    width = block.inner_size
    sizes = [size for size in range(2, width + 1) if width % size == 0]
    ways = [
        Attending(size, by_head, order, gain, is_causal)
        for size, by_head, order, is_causal in product(sizes, (False, True), permutations(range(3)), (False, True))
        # Scores are divided by the root of a head's size, of the whole width, or by nothing.
        for gain in (1, (size / width) ** 0.5, size**0.5)
    ]
    turning = (
        way._replace(rotary_base=base, turns_neighbours=neighbours)
        for way, base, neighbours in product(ways, ROTARY_BASES, (False, True))
        if way.head_size % 2 == 0 and way.gain == 1
    )
    if (best := _best(ways, block) or _best(list(turning), block)) is None:
        reason = "is not plain softmax attention over all tokens, or over the earlier ones"
        raise Misfit(Reached.ATTENTION, f"what leads to {block.writer.name} {reason}")
    return best


def how_it_feeds(block: Block) -> Feeding:
    orders = {1: [("expand",)], 2: [("expand", "gate"), ("gate", "expand")]}.get(block.parts, [])  # type: ignore[call-overload]
    if (best := _best([Feeding(*way) for way in product(ACTIVATIONS, orders)], block)) is None:
        raise Misfit(
            Reached.ATTENTION, f"the activation before {block.writer.name} is none of {', '.join(ACTIVATIONS)}"
        )
    return best


def weights_of(block: Block, way: Attending | Feeding) -> Weights:
    weights = {"output.weight": block.writer.weight, "output.bias": block.writer.bias}
    for field in ("weight", "bias"):
        weights |= {f"{part}.{field}": x for part, x in way.split(block.joined(field)).items()}
    return weights


def _best[Way: (Attending, Feeding)](ways: list[Way], block: Block) -> Way | None:
    outputs = block.joined("output")
    error, best = min(((block.error(way.inner(outputs)), way) for way in ways), key=lambda x: x[0], default=(1, None))
    return best if error < RECOGNISED else None

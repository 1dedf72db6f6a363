"""How attention knows where tokens are, in the models that do not only add positions to their embeddings."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model.architecture import Architecture, LayerSize, Relative

MASKED = -1e4


class Positions(nn.Module):
    """Turns queries and keys, or adds to their scores. Each table has a row for each bucket of distances."""

    def __init__(self, architecture: Architecture, size: LayerSize) -> None:
        super().__init__()
        self.head_size, self.relative = architecture.head_size, architecture.relative
        self.rotary_base, self.reach, self.longest = size.rotary_base, size.reach, architecture.positions
        self.group, self.stretch = architecture.group, architecture.rotary_stretch
        self.reads_forwards = architecture.reads_forwards
        kind, buckets = (self.relative.kind, self.relative.buckets) if self.relative else (None, 0)
        self.biases = nn.Embedding(buckets, size.heads) if kind == "bias" else None
        self.keys = nn.Embedding(buckets, size.heads * self.head_size) if kind == "disentangled" else None
        self.queries = nn.Embedding(buckets, size.heads * self.head_size) if kind == "disentangled" else None

    @property
    def is_idle(self) -> bool:
        return self.relative is None and self.rotary_base is None and self.reach is None and not self.reads_forwards

    def keep_heads(self, heads: Tensor, columns: Tensor) -> None:
        for table, kept in ((self.biases, heads), (self.keys, columns), (self.queries, columns)):
            if table is not None:
                table.weight = nn.Parameter(table.weight[:, kept].contiguous(), requires_grad=False)

    def forward(self, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """q: (batch, few, inner). k: (batch, length, inner). The bias is (batch or 1, heads or 1, few, length)."""
        if self.is_idle:
            return q, k, None
        if self.rotary_base is not None:
            cos, sin = (table[: k.shape[1], None].to(k) for table in self.turns())
            q, k = (_rotate(x, cos[: x.shape[1]], sin[: x.shape[1]], self.head_size) for x in (q, k))
        places = torch.arange(k.shape[1], device=k.device)
        distance = places[: q.shape[1], None] - places
        if self.reads_forwards:
            return q, k, ((distance < 0).to(q.dtype) * MASKED)[None, None]
        if self.reach is not None:
            return q, k, ((distance.abs() > self.reach).to(q.dtype) * MASKED)[None, None]
        if self.biases is not None:
            return q, k, self.bias(distance[None])
        if self.relative is not None and self.keys is not None and self.queries is not None:
            buckets = _centred_buckets(distance, self.relative)
            by_query = self._against(q, self.keys.weight, buckets)
            by_key = self._against(k, self.queries.weight, buckets.T).transpose(2, 3)
            return q, k, (by_query + by_key) * self.head_size**-0.5
        return q, k, None

    def turns(self) -> tuple[Tensor, Tensor]:
        """Cosines and sines, each (positions, head_size / 2)."""
        cos, sin = _turns(self.longest, self.head_size, self.rotary_base, self.stretch)
        return torch.from_numpy(cos), torch.from_numpy(sin)

    def turned(self, x: Tensor, places: Tensor) -> Tensor:
        """x: (batch, few, inner). places: (batch, few)."""
        if self.rotary_base is None:
            return x
        cos, sin = (functional.embedding(places, table.to(x))[:, :, None] for table in self.turns())
        return _rotate(x, cos, sin, self.head_size)

    def bias(self, distance: Tensor) -> Tensor:
        """(batch, queries, keys) to (batch, heads, queries, keys)."""
        assert self.biases is not None and self.relative is not None
        return self.biases(_sided_buckets(distance, self.relative)).permute(0, 3, 1, 2)

    def _against(self, x: Tensor, table: Tensor, buckets: Tensor) -> Tensor:
        """Return each token's product with the rows that `buckets` names for it, head by head."""
        products = split_heads(x, self.head_size) @ split_heads(table[None], self.head_size).transpose(2, 3)
        return products.gather(3, buckets.expand(*products.shape[:2], -1, -1))


def rotated(x: Tensor, head_size: int, base: float) -> Tensor:
    """x: (batch, length, inner)."""
    cos, sin = torch.from_numpy(_turns(x.shape[1], head_size, base, None))[:, :, None]
    return _rotate(x, cos, sin, head_size)


def split_heads(x: Tensor, head_size: int) -> Tensor:
    """(batch, length, heads * head_size) to (batch, heads, length, head_size)."""
    return x.unflatten(-1, (-1, head_size)).transpose(1, 2)


@cache
def _turns(positions: int, head_size: int, base: float, stretch: tuple[float, ...] | None) -> np.ndarray:
    """A table, since in FP16 angles that were computed in the graph would drift."""
    angles = np.arange(positions)[:, None] / base ** (np.arange(0, head_size, 2) / head_size) / np.array(stretch or 1)
    return np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, head_size: int) -> Tensor:
    first, second = x.unflatten(-1, (-1, head_size)).split(head_size // 2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).flatten(2)


def _sided_buckets(distance: Tensor, relative: Relative) -> Tensor:
    """Half of the buckets are for each direction, and half of those are exact."""
    side, exact, farthest = relative.buckets // 2, relative.buckets // 4, relative.farthest or relative.buckets
    far = [
        int(math.log(gap / exact) / math.log(farthest / exact) * (side - exact) + 1e-6)
        for gap in range(exact, farthest)
    ]
    return _look_up([*range(exact), *(exact + step for step in far), side - 1], distance) + (distance < 0) * side


def _centred_buckets(distance: Tensor, relative: Relative) -> Tensor:
    """The middle bucket is for no distance, and the middle half is exact."""
    side, exact, farthest = relative.buckets // 2, relative.buckets // 4, relative.farthest
    steps = [*range(side + 1)]
    if farthest is not None:
        scale = (exact - 1) / math.log((farthest - 1) / exact)
        steps[exact:] = (exact + math.ceil(math.log(gap / exact) * scale - 1e-6) for gap in range(exact, farthest + 1))
    return (side + distance.sign() * _look_up(steps, distance)).clamp(0, relative.buckets - 1)


def _look_up(buckets: list[int], distance: Tensor) -> Tensor:
    """A table, since engines round logarithms differently, and a bucket's edge often falls on a whole number."""
    return torch.tensor(buckets, device=distance.device)[distance.abs().clamp(max=len(buckets) - 1)]

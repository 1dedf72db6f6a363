"""The cost model for pruning: measured milliseconds, by kind of block, width and size."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from compress.files import read_stored
from compress.model.architecture import Architecture
from compress.settings import Strict


class Corners(Strict):
    """A block's time is linear in its width and in its units, so four timings describe it."""

    widths: tuple[int, int]
    units: tuple[int, int]
    ms: tuple[tuple[float, float], tuple[float, float]]
    """By width, then by units."""

    def at(self, width: int, units: np.ndarray) -> np.ndarray:
        across = (width - self.widths[0]) / max(self.widths[1] - self.widths[0], 1)
        narrow, wide = np.array(self.ms)
        small, large = np.maximum(narrow + across * (wide - narrow), narrow.min() / 2)
        # Timing noise must never make a larger block look cheaper.
        slope = max(large - small, small / 100) / max(self.units[1] - self.units[0], 1)
        return np.where(units > 0, np.maximum(small + slope * (units - self.units[0]), small / 2), 0.0)

    def times(self, factor: float) -> Corners:
        return self.model_copy(update={"ms": (factor * np.array(self.ms)).tolist()})

    def with_units_at(self, share: float) -> Corners:
        """Return the corners if each unit took this share of its time. What the block itself takes stays."""
        ms = np.array(self.ms)
        per_unit = np.maximum(ms[:, 1:] - ms[:, :1], 0) / max(self.units[1] - self.units[0], 1)
        return self.model_copy(update={"ms": (ms - (1 - share) * per_unit * self.units).tolist()})


class HalvedHead(Strict):
    size: PositiveInt
    """Of the whole head."""
    share: float
    """Of the whole head's time. It is over a half, since the softmax takes as long as before."""

    def share_at(self, size: int) -> float:
        return 1 - 2 * (1 - self.share) * (1 - size / self.size)


class LatencyTable(Strict):
    cpu: str
    tokens: PositiveInt
    fixed_ms: float
    """What no pruning removes: the tokenizer, the embeddings and the head."""
    attention: Corners
    feed_forward: Corners
    last_attention: Corners
    last_feed_forward: Corners
    cross_attention: Corners | None = None
    encoder_attention: Corners | None = None
    encoder_feed_forward: Corners | None = None
    halved_head: HalvedHead | None = None
    """Without it, a head of any size is priced as the original's."""

    def suits(self, architecture: Architecture) -> bool:
        return self.attention.widths[1] == architecture.hidden and bool(self.cross_attention) == bool(
            architecture.encoder
        )

    def blocks(self, architecture: Architecture) -> list[Corners]:
        encoder = [self.encoder_attention, self.encoder_feed_forward] * len(getattr(architecture.encoder, "layers", ()))
        per_head = 1 if self.halved_head is None else self.halved_head.share_at(architecture.head_size)
        attention, last_attention = (x.with_units_at(per_head) for x in (self.attention, self.last_attention))
        own, share = [], 1.0
        for count, layer in enumerate(architecture.layers, 1):
            share = share if layer.tokens is None else layer.tokens / architecture.positions
            if count < len(architecture.layers):
                own += [attention.times(share), self.cross_attention, self.feed_forward.times(share)]
        last = [last_attention.times(share), self.cross_attention, self.last_feed_forward]
        return list(filter(None, [*encoder, *own, *last]))

    def model_ms(self, architecture: Architecture, width: int | None = None) -> float:
        blocks = zip(self.blocks(architecture), architecture.blocks)
        return self.fixed_ms + float(
            sum(c.at(width or architecture.hidden, np.array(size.units)) for c, size in blocks)
        )


class StoredTable(Strict):
    format: Literal["compress-latency-table"] = "compress-latency-table"
    format_version: int = 3
    table: LatencyTable


def read_latency_table(path: str | Path | None) -> LatencyTable | None:
    return None if path is None else read_stored(Path(path), "latency table", StoredTable).table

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


class LatencyTable(Strict):
    cpu: str
    tokens: PositiveInt
    fixed_ms: float
    """What no pruning removes: the tokenizer, the embeddings and the head."""
    attention: Corners
    feed_forward: Corners
    last_attention: Corners
    last_feed_forward: Corners

    def blocks(self, layers: int) -> list[Corners]:
        return [self.attention, self.feed_forward] * (layers - 1) + [self.last_attention, self.last_feed_forward]

    def model_ms(self, architecture: Architecture, width: int | None = None) -> float:
        units = [count for layer in architecture.layers for count in (layer.heads, layer.ffn)]
        blocks = zip(self.blocks(len(architecture.layers)), units)
        return self.fixed_ms + float(sum(c.at(width or architecture.hidden, np.array(n)) for c, n in blocks))


class StoredTable(Strict):
    format: Literal["compress-latency-table"] = "compress-latency-table"
    format_version: int = 1
    table: LatencyTable


def read_latency_table(path: str | Path | None) -> LatencyTable | None:
    return None if path is None else read_stored(Path(path), "latency table", StoredTable).table

"""Moving the scale of outlier channels out of an activation and into its weights (SmoothQuant)."""

import zlib
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import Editor


@dataclass(frozen=True, kw_only=True)
class Smoothed:
    """What schemes share: a site's channels are multiplied by `factors`, if any, before they are rounded."""

    factors: np.ndarray | None = None

    def smooth(self, x: np.ndarray) -> np.ndarray:
        return x if self.factors is None else x * self.factors

    def smooth_in_graph(self, edit: Editor, x: ir.Value) -> ir.Value:
        return x if self.factors is None else edit.node("Mul", x, edit.constant(f"{x.name}.smoothing", self.factors))

    def compensated(self, weight: np.ndarray) -> np.ndarray:
        return weight if self.factors is None else weight / self.factors[:, None]

    def stored_name(self, name: str) -> str:
        """A matrix that two sites share is rounded once for each only if their smoothing differs."""
        return name if self.factors is None else f"{name}.{zlib.crc32(self.factors.tobytes()):x}"

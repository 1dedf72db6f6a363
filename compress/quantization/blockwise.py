"""Weights and activations that are rounded in short blocks of channels.

It takes one node, an outlier spoils only its own block, and no token affects another. That suits a decoder, whose
steps are too short to pay for the several nodes of `PerToken`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import RUNTIME_DOMAIN, Editor
from compress.quantization.rounding import rounded
from compress.quantization.smoothing import Smoothed

BLOCK_SIZES = (128, 64, 32, 16)
# MatMulNBits' name for multiplying in eight-bit integers.
INTEGER_ARITHMETIC = 4


def block_size(channels: int) -> int:
    """The largest that wastes at most a tenth on padding."""
    return next((size for size in BLOCK_SIZES if -channels % size <= channels // 10), BLOCK_SIZES[-1])


def in_blocks(x: np.ndarray) -> np.ndarray:
    """(rows, channels) to (rows, blocks, size)."""
    size = block_size(x.shape[1])
    return np.pad(x, [(0, 0), (0, -x.shape[1] % size)]).reshape(len(x), -1, size)


@dataclass(frozen=True)
class Blocks:
    integers: np.ndarray
    """(outputs, blocks, size), unsigned."""
    scales: np.ndarray
    """(outputs, blocks)."""
    bits: int
    inputs: int
    zeros: np.ndarray | None = None
    """(outputs, blocks). Without them, zero is the middle of the range."""

    @classmethod
    def nearest(cls, weight: np.ndarray, bits: int) -> Self:
        """weight: (inputs, outputs)."""
        blocks, middle = in_blocks(weight.T), 2 ** (bits - 1)
        scales = np.maximum(np.abs(blocks).max(2) / np.float32(middle - 1), np.float32(1e-30))
        return cls((np.rint(blocks / scales[:, :, None]) + middle).astype(np.uint8), scales, bits, len(weight))

    def values(self) -> np.ndarray:
        zeros = 2 ** (self.bits - 1) if self.zeros is None else self.zeros[:, :, None]
        blocks = (self.integers.astype(np.float32) - zeros) * self.scales[:, :, None]
        return blocks.reshape(len(blocks), -1)[:, : self.inputs].T

    def product(self, edit: Editor, x: ir.Value, name: str, bias: ir.Value | None = None) -> ir.Value:
        zeros = None if self.zeros is None else edit.constant(f"{name}.zeros", self._packed(self.zeros))
        outputs, _, size = self.integers.shape
        sizes = {"K": self.inputs, "N": outputs, "bits": self.bits, "block_size": size}
        inputs = (x, *self._stored(edit, name), zeros, None, bias)
        return edit.node("MatMulNBits", *inputs, domain=RUNTIME_DOMAIN, accuracy_level=INTEGER_ARITHMETIC, **sizes)

    def columns(self, edit: Editor, ids: ir.Value, name: str) -> ir.Value:
        """Look outputs' weights up, in the very bytes that `product` reads. Returns (*ids' shape, blocks, size)."""
        integers, scales = self._stored(edit, name)
        scales = edit.node("Unsqueeze", scales, edit.constant("last_axis", np.array([-1])))
        sizes = {"bits": self.bits, "block_size": self.integers.shape[2], "gather_axis": 0, "quantize_axis": 2}
        return edit.node("GatherBlockQuantized", integers, ids, scales, domain=RUNTIME_DOMAIN, **sizes)

    def in_float(self, edit: Editor, name: str) -> ir.Value:
        """Return the matrix itself, for ONNX Runtime to work out once as it loads. It takes eight bits and no zeros."""
        integers, scales = self._stored(edit, name)
        centred = edit.node(
            "Sub", edit.node("Cast", integers, to=ir.DataType.FLOAT), edit.constant("middle", np.array(128, np.float32))
        )
        blocks = edit.node("Mul", centred, edit.node("Unsqueeze", scales, edit.constant("last_axis", np.array([-1]))))
        padded = edit.node("Transpose", edit.node("Flatten", blocks))
        return edit.node("Slice", padded, *(edit.constant(f"at.{n}", np.array([n])) for n in (0, self.inputs)))

    def _stored(self, edit: Editor, name: str) -> tuple[ir.Value, ir.Value]:
        return edit.constant(f"{name}.int{self.bits}", self._packed(self.integers)), edit.constant(
            f"{name}.scales", self.scales
        )

    def _packed(self, integers: np.ndarray) -> np.ndarray:
        if self.bits == 8:
            return integers
        even = np.pad(integers, [*[(0, 0)] * (integers.ndim - 1), (0, integers.shape[-1] % 2)])
        return even[..., ::2] | even[..., 1::2] << 4


@dataclass(frozen=True)
class Blockwise(Smoothed):
    """A site's scheme."""

    def simulate(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        x = rounded(in_blocks(self.smooth(x)), axis=2).reshape(len(x), -1)[:, : len(weight)]
        return x @ Blocks.nearest(self.compensated(weight), 8).values()

    def prepare(self, edit: Editor, x: ir.Value) -> tuple[ir.Value, ...]:
        return (self.smooth_in_graph(edit, x),)

    def multiply(self, edit: Editor, prepared: tuple[ir.Value, ...], name: str, weight: np.ndarray) -> ir.Value:
        blocks = Blocks.nearest(self.compensated(weight), 8)
        return blocks.product(edit, prepared[0], self.stored_name(name), edit.take_bias())


@dataclass(frozen=True)
class StoredOnly(Blockwise):
    """As small a download, and float arithmetic: for WebAssembly, or where activations cannot be rounded."""

    def simulate(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return x @ Blocks.nearest(weight, 8).values()

    def multiply(self, edit: Editor, prepared: tuple[ir.Value, ...], name: str, weight: np.ndarray) -> ir.Value:
        matrix = Blocks.nearest(weight, 8).in_float(edit, name)
        edit.constant(name, weight).replace_all_uses_with(matrix)
        return edit.node("MatMul", prepared[0], matrix)

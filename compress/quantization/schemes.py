"""The ways to quantize an activation. Each is written twice over: as arithmetic, and as graph nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import RUNTIME_DOMAIN, Editor
from compress.quantization.blockwise import Blockwise
from compress.quantization.rounding import INT8_MAX, column_steps, rounded
from compress.quantization.shortlist import Shortlist
from compress.quantization.smoothing import Smoothed


@dataclass(frozen=True)
class PerToken:
    """Each token is scaled by its own largest magnitude, so no row can change another's answer."""

    def simulate(self, x: np.ndarray) -> np.ndarray:
        return rounded(x, axis=-1)

    def quantize(self, edit: Editor, x: ir.Value, name: str) -> tuple[ir.Value, ...]:
        peak = edit.node("ReduceMax", edit.node("Abs", x), edit.constant("last_axis", np.array([-1])))
        step = edit.constant("unit_step", np.array(1 / INT8_MAX, np.float32))
        zero = edit.constant("unsigned_zero", np.array(128, np.uint8))
        scaled = edit.node("Mul", x, edit.node("Reciprocal", peak))
        return edit.node("QuantizeLinear", scaled, step, zero), step, zero, peak

    def multiply(self, edit: Editor, quantized: tuple[ir.Value, ...], weight: ir.Value, scale: ir.Value) -> ir.Value:
        integers, step, zero, peak = quantized
        product = edit.node("MatMulIntegerToFloat", integers, weight, step, scale, zero, domain=RUNTIME_DOMAIN)
        return edit.node("Mul", product, peak)


@dataclass(frozen=True)
class PerRow:
    """One range for all of a call's tokens, in one node. It is for the web, where rows are run one at a time."""

    def simulate(self, x: np.ndarray) -> np.ndarray:
        return FixedRange.spanning(x.min(), x.max()).simulate(x)

    def quantize(self, edit: Editor, x: ir.Value, name: str) -> tuple[ir.Value, ...]:
        return (x,)

    def multiply(self, edit: Editor, quantized: tuple[ir.Value, ...], weight: ir.Value, scale: ir.Value) -> ir.Value:
        inputs = (*quantized, weight, scale, None, edit.take_bias())
        return edit.node("DynamicQuantizeMatMul", *inputs, domain=RUNTIME_DOMAIN)


@dataclass(frozen=True)
class FixedRange:
    """One calibrated range for the whole activation, as standard QuantizeLinear and DequantizeLinear nodes."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Self:
        low, high = min(low, 0.0), max(high, 0.0)
        step = float(np.float32(max(high - low, 1e-6) / 255))
        return cls(step, round(-low / step))

    def simulate(self, x: np.ndarray) -> np.ndarray:
        return (np.clip(np.rint(x / self.step) + self.zero, 0, 255) - self.zero) * self.step

    def quantize(self, edit: Editor, x: ir.Value, name: str) -> tuple[ir.Value, ...]:
        step = edit.constant(f"{name}.step", np.array(self.step, np.float32))
        zero = edit.constant(f"{name}.zero", np.array(self.zero, np.uint8))
        return edit.node("QuantizeLinear", x, step, zero), step, zero

    def multiply(self, edit: Editor, quantized: tuple[ir.Value, ...], weight: ir.Value, scale: ir.Value) -> ir.Value:
        assert scale.const_value is not None
        zeros = edit.constant(f"{weight.name}.zero", np.zeros(scale.const_value.size, np.int8))
        matrix = edit.node("DequantizeLinear", weight, scale, zeros, axis=1)
        return edit.node("MatMul", edit.node("DequantizeLinear", *quantized), matrix)


class FusedRange(FixedRange):
    """The same arithmetic in one of ONNX Runtime's own operators. It takes two nodes where `PerToken` takes seven."""

    def multiply(self, edit: Editor, quantized: tuple[ir.Value, ...], weight: ir.Value, scale: ir.Value) -> ir.Value:
        integers, step, zero = quantized
        inputs = (integers, weight, step, scale, zero, None, edit.take_bias())
        return edit.node("MatMulIntegerToFloat", *inputs, domain=RUNTIME_DOMAIN)


@dataclass(frozen=True)
class Scheme(Smoothed):
    """How one site is quantized, with a scale for each column of its weights."""

    activation: PerToken | PerRow | FixedRange

    def integer_weights(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps = column_steps(smoothed := self.compensated(weight))
        return np.rint(smoothed / steps).astype(np.int8), steps

    def simulate(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        integers, scale = self.integer_weights(weight)
        return self.activation.simulate(self.smooth(x)) @ (integers * scale)

    def prepare(self, edit: Editor, x: ir.Value) -> tuple[ir.Value, ...]:
        return self.activation.quantize(edit, self.smooth_in_graph(edit, x), str(x.name))

    def multiply(self, edit: Editor, prepared: tuple[ir.Value, ...], name: str, weight: np.ndarray) -> ir.Value:
        (integers, scale), name = self.integer_weights(weight), self.stored_name(name)
        stored = edit.constant(f"{name}.int8", integers), edit.constant(f"{name}.scale", scale)
        return self.activation.multiply(edit, prepared, *stored)


AnyScheme = Scheme | Blockwise | Shortlist

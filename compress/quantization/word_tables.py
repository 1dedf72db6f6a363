"""A word table in four bits. Once the blocks have been pruned, it is a third of the bundle or more."""

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import Editor

MIDDLE, HIGHEST = 8, 15
# Each row takes the best of these shares of its range. Clipping its few largest values serves all the others.
RANGES = (1, 0.85, 0.7, 0.55)
ROWS_AT_ONCE = 4096


def round_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return unsigned integers and each row's step, such that `(integers - MIDDLE) * steps` is close to the table."""
    # The step takes a sign that gives the one spare level, below zero, to the row's largest value.
    peaks = np.take_along_axis(table, np.abs(table).argmax(1)[:, None], 1)
    steps = np.array(RANGES, np.float32)[:, None, None] * np.where(peaks, peaks, 1) / -MIDDLE
    levels = np.rint(table / steps).clip(-MIDDLE, HIGHEST - MIDDLE)
    best = np.square(levels * steps - table).sum(2).argmin(0), np.arange(len(table))
    return (levels[best] + MIDDLE).astype(np.uint8), steps[best]


def look_up_in_four_bits(edit: Editor, ids: ir.Value, name: str, table: np.ndarray) -> ir.Value:
    """table: (words, an even width). A byte holds one value of a row's first half, and one of its second."""
    mean = table.mean(0)
    parts = [round_rows(table[start : start + ROWS_AT_ONCE] - mean) for start in range(0, len(table), ROWS_AT_ONCE)]
    integers, steps = map(np.concatenate, zip(*parts))
    first, second = np.split(integers, 2, axis=1)

    def byte(value: int) -> ir.Value:
        return edit.constant(f"byte.{value}", np.array(value, np.uint8))

    rows = edit.node("Gather", edit.constant(f"{name}.int4", first | second << 4), ids)
    halves = edit.node("BitwiseAnd", rows, byte(HIGHEST)), edit.node("BitShift", rows, byte(4), direction="RIGHT")
    one = edit.constant("one", np.array(1, np.float32))
    levels = edit.node("DequantizeLinear", edit.node("Concat", *halves, axis=-1), one, byte(MIDDLE))
    centred = edit.node("Mul", levels, edit.node("Gather", edit.constant(f"{name}.scale", steps), ids))
    return edit.node("Add", centred, edit.constant(f"{name}.mean", mean))

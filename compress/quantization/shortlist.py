"""A fast projection onto the vocabulary.

The table is stored as two halves of four bits: a coarse one, and what that one misses. A step multiplies by the coarse
half, and adds the other only for the best few tokens. The input `exact` adds it for all of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import Editor
from compress.quantization.blockwise import Blocks, Blockwise, block_size

RESCORED = 32
SMALLEST_VOCABULARY = 16 * RESCORED
# A few directions hold most of a last hidden state's length, and would hold most of the error. They stay in float.
FLOAT_DIRECTIONS = 4


@dataclass(frozen=True)
class Shortlist:
    directions: np.ndarray
    """(hidden, few), orthonormal."""
    coarse: Blocks
    fine: Blocks

    @staticmethod
    def suits(weight: np.ndarray) -> bool:
        return weight.shape[1] >= SMALLEST_VOCABULARY and len(weight) % block_size(len(weight)) == 0

    @classmethod
    def of(cls, weight: np.ndarray, states: np.ndarray) -> Self:
        """weight: (hidden, vocabulary). states: (tokens, hidden)."""
        coarse = Blocks.nearest(weight, 4)
        directions = np.linalg.svd(states, full_matrices=False).Vh[:FLOAT_DIRECTIONS].T
        return cls(np.ascontiguousarray(directions), coarse, Blocks.nearest(weight - coarse.values(), 4))

    def simulate(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        along = x @ self.directions @ self.directions.T
        return along @ weight + Blockwise().simulate(x - along, weight)

    def prepare(self, edit: Editor, x: ir.Value) -> tuple[ir.Value, ...]:
        along = edit.node("MatMul", x, edit.constant("head.directions", self.directions))
        return along, edit.node(
            "Sub", x, edit.node("MatMul", along, edit.constant("head.back", self.directions.T.copy()))
        )

    def multiply(self, edit: Editor, prepared: tuple[ir.Value, ...], name: str, weight: np.ndarray) -> ir.Value:
        (along, rest), last = prepared, edit.constant("last_axis", np.array([-1]))
        in_float = edit.node("MatMul", along, edit.constant(f"{name}.along", self.directions.T @ weight))
        rough = edit.node("Add", self.coarse.product(edit, rest, f"{name}.coarse", edit.take_bias()), in_float)

        def for_all(edit: Editor) -> ir.Value:
            return edit.node("Add", rough, self.fine.product(edit, rest, f"{name}.fine"))

        def for_the_best(edit: Editor) -> ir.Value:
            scores, best = edit.nodes("TopK", 2, rough, edit.constant("rescored", np.array([RESCORED])), sorted=0)
            flat = edit.constant("by_token", np.array([0, 0, 0, -1]))
            missed = edit.node("Reshape", self.fine.columns(edit, best, f"{name}.fine"), flat)
            gains = edit.node("Squeeze", edit.node("MatMul", missed, edit.node("Unsqueeze", rest, last)), last)
            return edit.node("ScatterElements", rough, best, edit.node("Add", scores, gains), axis=-1)

        return edit.node(
            "If", edit.switch("exact"), then_branch=edit.branch(for_all), else_branch=edit.branch(for_the_best)
        )

    def look_up(self, edit: Editor, ids: ir.Value, name: str) -> ir.Value:
        """Return the embeddings of a model whose head shares its word table."""
        halves = self.coarse.columns(edit, ids, f"{name}.coarse"), self.fine.columns(edit, ids, f"{name}.fine")
        return edit.node("Reshape", edit.node("Add", *halves), edit.constant("by_word", np.array([0, 0, -1])))

"""Quantizing a graph, and raising precision where its outputs would otherwise stray."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import start
from compress.quantization.calibration import Choice, calibrate
from compress.quantization.rewriting import rewrite
from compress.quantization.rounding import relative_error
from compress.quantization.schemes import Scheme
from compress.quantization.sites import Probe, find_sites
from compress.settings import Quantize
from edge_runtime.graph import Arrays

# The relative error of the logits. Sound INT8 gives about half of this.
TOLERANCE = 0.04
CHECKED_ROWS = 128


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    """Every site, the worst first."""
    in_float: int
    """How many of the worst sites stay in float."""
    tables: bool = True

    @property
    def schemes(self) -> dict[str, Scheme]:
        return {choice.site.name: choice.scheme for choice in self.choices[self.in_float :]}

    def apply(self, graph: ir.Model) -> ir.Model:
        return rewrite(graph, self.schemes, self.tables)

    def describe(self) -> list[dict[str, object]]:
        return [
            {
                "weights": list(choice.site.weights),
                "error": round(choice.error, 5),
                "precision": "fp32" if rank < self.in_float else "int8",
                "smoothed": rank >= self.in_float and choice.scheme.factors is not None,
            }
            for rank, choice in enumerate(self.choices)
        ]


def plan_quantization(graph: ir.Model, samples: Sequence[Arrays], settings: Quantize) -> Plan:
    """Return the lowest precision whose logits stay close to the float graph's on the samples."""
    sites = find_sites(graph)
    choices, expected = calibrate(Probe(graph, sites, samples), sites, settings)
    choices.sort(key=lambda choice: -choice.error)

    def error(plan: Plan) -> float:
        candidate = start(plan.apply(graph))
        logits = np.concatenate([candidate.run(sample)["logits"] for sample in samples[:CHECKED_ROWS]])
        return logit_error(logits, expected[:CHECKED_ROWS])

    in_float = 0
    while not error(plan := Plan(choices, in_float)) <= TOLERANCE:
        if in_float >= len(choices):
            return Plan(choices, in_float, tables=False)
        in_float = min(max(in_float + 1, in_float * 3 // 2), len(choices))
    return plan


def logit_error(logits: np.ndarray, expected: np.ndarray) -> float:
    """Softmax ignores a shift of all of a row's logits, and so does this."""
    return relative_error(logits - logits.mean(-1, keepdims=True), expected - expected.mean(-1, keepdims=True))

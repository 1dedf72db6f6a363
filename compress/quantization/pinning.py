"""Holding a graph's choices still while it is quantized.

Where tokens are merged, the least rounding tips some near-tie. That moves the outputs by more than the guard allows,
though one choice is as good as the other. So the guard watches a copy that is told the float graph's choices.
"""

from collections.abc import Sequence

import onnx_ir as ir

from compress.exporting.graphs import start, tidy
from edge_runtime.graph import Arrays


def pinned(graph: ir.Model, samples: Sequence[Arrays]) -> tuple[ir.Model, list[Arrays]]:
    """Return a graph whose choices are inputs, and the samples with those added."""
    copy = graph.clone()
    choices = [node.outputs[-1] for node in copy.graph if node.op_type in ("TopK", "ArgMax")]
    names = [str(choice.name) for choice in choices]
    for choice in choices:
        copy.graph.inputs.append(given := ir.val(f"{choice.name}.given", ir.DataType.INT64))
        choice.replace_all_uses_with(given)
    tidy(copy)
    answers = map(start(graph, expose=names).run, samples)
    return copy, [x | {f"{name}.given": answer[name] for name in names} for x, answer in zip(samples, answers)]

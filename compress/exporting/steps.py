"""The graph of a model that writes: one step of its decoder, after its encoder if it has one."""

from collections.abc import Callable

import onnx_ir as ir
import torch
from torch import Tensor, nn

from compress.exporting.parts import join
from compress.exporting.torch_onnx import trace
from compress.model.recording import Batch
from compress.model.stepping import Stepping
from compress.model.transformer import Transformer

_VARYING_AXES = {
    "input_ids": {0: "rows", 1: "new"},
    "positions": {0: "rows", 1: "new"},
    "focus": {0: "focus"},
    "logits": {0: "rows", 1: "focus"},
    "past": {0: "rows", 2: "capacity"},
    "present": {0: "rows", 2: "capacity"},
    "source_ids": {0: "sources", 1: "source_length"},
    "source_features": {0: "sources"},
    "source_mask": {0: "sources", 1: "source_length"},
    "memory": {0: "sources", 2: "source_length"},
}


class _Named(nn.Module):
    """One of a `Stepping`'s methods, with its inputs and outputs in a row."""

    def __init__(self, stepping: Stepping, method: Callable[[Batch], Batch], names: list[str]) -> None:
        super().__init__()
        self.model, self.method, self.names = stepping.model, method, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return list(self.method(dict(zip(self.names, inputs))).values())


def trace_steps(model: Transformer, fused: bool) -> ir.Model:
    stepping, parts = Stepping(model), []
    renamed = {"source_ids": "source_features"} if model.stacks[0].architecture.has_features else {}
    for method, inputs in zip((stepping.remember, stepping.step), stepping.examples()):
        if inputs is not None:
            module, names = _Named(stepping, method, list(inputs)), [renamed.get(name, name) for name in inputs]
            free = {"inputs": [dict.fromkeys(_axes_of(name), torch.export.Dim.AUTO) for name in names]}
            parts.append(trace(module, {"inputs": [*inputs.values()]}, [*method(inputs)], fused, free, names))
            _rename(parts[-1].graph)
    return join(*parts) if len(parts) == 2 else parts[0]


def _axes_of(name: str | None) -> dict[int, str]:
    return _VARYING_AXES[str(name).partition(".")[0]]


def _rename(graph: ir.Graph) -> None:
    """The exporter's own names for axes differ between two traces, and ONNX Runtime plans its memory by them."""
    for value in (value for node in graph for value in node.outputs if not value.is_graph_output()):
        value.shape = None
    for value in (*graph.inputs, *graph.outputs):
        value.shape = ir.Shape([_axes_of(value.name).get(axis, size) for axis, size in enumerate(value.shape or ())])
    for weight in list(graph.initializers.values()):
        weight.name = str(weight.name).removeprefix("model.")

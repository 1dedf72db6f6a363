"""From PyTorch to an ONNX graph whose weights keep their parameters' names."""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from compress.exporting.bundles import Exported
from compress.exporting.graphs import IR_VERSION, OPSET, Editor, add_scores, tidy
from compress.exporting.parts import join
from compress.model import kernels
from compress.model.architecture import SCORING_TABLE
from compress.model.building import for_inference, tied_tables
from compress.model.checkpoint import Checkpoint
from compress.model.recording import Batch, example_batch
from compress.model.stepping import Stepping
from compress.model.transformer import Transformer
from compress.progress import libraries_silenced

_NEW, _CACHED, _READ = {0: "rows", 1: "new"}, {0: "rows", 2: "capacity"}, {0: "sources", 1: "source_length"}
_AXES = {
    "input_ids": _NEW,
    "positions": _NEW,
    "past": _CACHED,
    "present": _CACHED,
    "source_ids": _READ,
    "source_mask": _READ,
}
_AXES |= {"memory": {0: "sources", 2: "source_length"}, "focus": {0: "focus"}, "logits": {0: "rows", 1: "focus"}}
_AXES |= {"source_features": {0: "sources"}}
"""Those of a decoder's inputs and outputs that vary."""


def to_onnx(checkpoint: Checkpoint, fused: bool = True) -> Exported:
    """Return a graph for any batch size and length. Unless `fused`, it has standard operators only."""
    model, interface = for_inference(checkpoint.model), checkpoint.interface
    graph = (
        _trace_steps(Stepping(model), fused) if interface.writes else _trace_pass(model, interface.raw_output, fused)
    )
    _tie_words(graph, tied_tables(model))
    add_scores(graph, interface.scores_operator)
    return Exported(graph, interface)


def _trace_pass(model: Transformer, output: str, fused: bool) -> ir.Model:
    sizes = model.architecture
    inputs = example_batch(sizes, 2, 3)
    inputs |= {"token_type_ids": inputs["input_ids"].clone()} if sizes.segments else {}
    batch, length = torch.export.Dim("batch"), torch.export.Dim("length", max=sizes.positions)
    axes = {name: {0: batch} if sizes.has_features else {0: batch, 1: length} for name in inputs}
    if sizes.pooling == "focus":
        inputs["focus"], axes["focus"] = torch.zeros((2, 1), dtype=torch.long), {0: batch}
    graph = trace(model, inputs, [output], fused, axes)
    if sizes.has_features:
        graph.graph.inputs[0].name = "features"
        graph.graph.inputs.pop()
    return graph


class _Named(nn.Module):
    """One of a `Stepping`'s methods, with its inputs and outputs in a row."""

    def __init__(self, stepping: Stepping, method: Callable[[Batch], Batch], names: list[str]) -> None:
        super().__init__()
        self.model, self.method, self.names = stepping.model, method, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return list(self.method(dict(zip(self.names, inputs))).values())


def _trace_steps(stepping: Stepping, fused: bool) -> ir.Model:
    parts, encoder = [], stepping.model.architecture.encoder
    renamed = {"source_ids": "source_features"} if encoder is not None and encoder.has_features else {}
    for method, inputs in zip((stepping.remember, stepping.step), stepping.examples()):
        if inputs is not None:
            module, names = _Named(stepping, method, list(inputs)), [renamed.get(name, name) for name in inputs]
            free = [dict.fromkeys(_AXES[name.partition(".")[0]], torch.export.Dim.AUTO) for name in names]
            parts.append(
                trace(module, {"inputs": [*inputs.values()]}, [*method(inputs)], fused, {"inputs": free}, names)
            )
            _name_axes(parts[-1])
    return join(*parts) if len(parts) == 2 else parts[0]


def _name_axes(graph: ir.Model) -> None:
    """The exporter's own names for axes differ between two traces, and ONNX Runtime plans its memory by them."""
    for value in (*graph.graph.inputs, *(value for node in graph.graph for value in node.outputs)):
        axes = (
            _AXES.get(str(value.name).partition(".")[0]) if value.is_graph_input() or value.is_graph_output() else None
        )
        value.shape = (
            None if axes is None else ir.Shape([axes.get(axis, size) for axis, size in enumerate(value.shape or ())])
        )
    for weight in list(graph.graph.initializers.values()):
        weight.name = str(weight.name).removeprefix("model.")


def trace(
    module: nn.Module,
    inputs: dict[str, Any],
    outputs: list[str],
    fused: bool,
    axes: Any = None,
    names: list[str] | None = None,
) -> ir.Model:
    with kernels.fused(fused), libraries_silenced():
        program = torch.onnx.export(
            module.eval(),
            kwargs=inputs,
            input_names=names or list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = program.model
        _store_transposed(graph)
        _drop_zero_biases(graph)
        optimizer.optimize_ir(graph)
    graph.ir_version = IR_VERSION
    tidy(graph)
    return graph


def _store_transposed(graph: ir.Model) -> None:
    """Fold each weight's Transpose ourselves, because the optimizer would lose the weight's name."""
    for node in list(graph.graph):
        weight = node.inputs[0] if node.op_type == "Transpose" else None
        if weight is not None and weight.const_value is not None and len(weight.uses()) == 1:
            weight.const_value = ir.tensor(weight.const_value.numpy().T.copy(), name=weight.name)
            weight.shape = ir.Shape(weight.const_value.numpy().shape)
            node.outputs[0].replace_all_uses_with(weight)
            graph.graph.remove(node, safe=True)


def _drop_zero_biases(graph: ir.Model) -> None:
    for node in [node for node in graph.graph if node.op_type == "Add"]:
        x, bias = node.inputs
        weights = None if bias is None or not str(bias.name).endswith(".bias") else bias.const_value
        if x is not None and weights is not None and not weights.numpy().any() and not x.is_graph_input():
            Editor(graph, node).replace_with(x)


def _tie_words(graph: ir.Model, tied: dict[str, str]) -> None:
    """Keep one of the tables that are the same. If the head scores words by it, they are looked up in the head's."""
    weights = graph.graph.initializers
    scoring = weights.get(SCORING_TABLE) if SCORING_TABLE in tied else None
    for name in {*tied, *tied.values()} - {SCORING_TABLE}:
        for lookup in weights[name].consumers() if name in weights else ():
            edit = Editor(graph, lookup)
            if scoring is None:
                lookup.replace_input_with(0, weights[tied.get(name, name)])
            else:
                columns = edit.node("Gather", scoring, lookup.inputs[1], axis=1)
                edit.replace_with(edit.node("Transpose", columns, perm=[1, 2, 0]))
    tidy(graph)

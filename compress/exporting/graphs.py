"""Small edits to ONNX graphs that exporting and quantizing share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from edge_runtime.graph import OnnxGraph

# The newest that every ONNX Runtime since 1.23 loads.
IR_VERSION = 10
OPSET = 21
RUNTIME_DOMAIN = "com.microsoft"


class Editor:
    """Adds nodes and constants to a graph, just before a given node."""

    def __init__(self, graph: ir.Model, before: ir.Node) -> None:
        self._graph = graph.graph
        self._before = before

    def constant(self, name: str, array: np.ndarray) -> ir.Value:
        if name not in self._graph.initializers:
            self._graph.register_initializer(ir.val(name, const_value=ir.tensor(array, name=name)))
        return self._graph.initializers[name]

    def node(self, operator: str, *inputs: ir.Value | None, domain: str = "", **attributes: Any) -> ir.Value:
        node = ir.node(operator, inputs, attributes, domain=domain)
        self._graph.insert_before(self._before, node)
        self._graph.opset_imports.setdefault(domain, 1)
        return node.outputs[0]

    def replace_with(self, value: ir.Value) -> None:
        """Make `value` stand for the output of the node that the editor was opened on, and remove that node."""
        old = self._before.outputs[0]
        value.name, value.type, value.shape = old.name, old.type, old.shape
        old.replace_all_uses_with(value, replace_graph_outputs=True)
        self._graph.remove(self._before, safe=True)


def add_scores(graph: ir.Model) -> None:
    """Give a graph of logits a second output with their softmax."""
    logits = graph.graph.outputs[0]
    node = ir.node("Softmax", [logits], {"axis": -1}, outputs=[ir.val("scores", type=logits.type, shape=logits.shape)])
    graph.graph.append(node)
    graph.graph.outputs.append(node.outputs[0])


def tidy(graph: ir.Model) -> None:
    """Drop what nothing uses, and the exporter's notes, which hold this machine's paths."""
    passes.RemoveUnusedNodesPass()(graph)
    passes.ClearMetadataAndDocStringPass()(graph)
    passes.NameFixPass()(graph)
    graph.metadata_props.clear()
    for value in (*graph.graph.inputs, *graph.graph.outputs, *graph.graph.initializers.values()):
        value.metadata_props.clear()
    for node in graph.graph:
        for value in node.outputs:
            value.metadata_props.clear()


def start(graph: ir.Model, threads: int | None = None, expose: Sequence[str] = ()) -> OnnxGraph:
    """Load a graph into ONNX Runtime, with the values named in `expose` as further outputs."""
    proto = ir.to_proto(graph)
    for name in sorted(set(expose) - {output.name for output in proto.graph.output}):
        proto.graph.output.add(name=name)
    return OnnxGraph(proto.SerializeToString(), threads)

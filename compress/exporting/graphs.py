"""Small edits to ONNX graphs that exporting and quantizing share."""

from collections.abc import Mapping, Sequence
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

    def take_bias(self) -> ir.Value | None:
        """If all that follows the node is the addition of a constant vector, remove that and return the vector."""
        product = self._before.outputs[0]
        if [node.op_type for node in product.consumers()] != ["Add"] or product.is_graph_output():
            return None
        (add,) = product.consumers()
        bias = add.inputs[add.inputs[0] is product]
        if bias is None or bias.const_value is None or bias.const_value.shape.rank() != 1 or bias.const_value.size == 1:
            return None
        product.name = add.outputs[0].name
        add.outputs[0].replace_all_uses_with(product, replace_graph_outputs=True)
        self._graph.remove(add, safe=True)
        return bias

    def replace_with(self, value: ir.Value) -> None:
        """Make `value` stand for the output of the node that the editor was opened on, and remove that node."""
        old = self._before.outputs[0]
        value.name, value.type, value.shape = old.name, old.type, old.shape
        old.replace_all_uses_with(value, replace_graph_outputs=True)
        self._graph.remove(self._before, safe=True)


def append(graph: ir.Model, operator: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
    node = ir.node(operator, inputs, attributes)
    graph.graph.append(node)
    return node.outputs[0]


def set_outputs(graph: ir.Model, outputs: Mapping[str, ir.Value]) -> None:
    graph.graph.outputs.clear()
    graph.graph.outputs.extend(outputs.values())
    for name, value in outputs.items():
        value.name, value.dtype = name, value.dtype or ir.DataType.FLOAT
    tidy(graph)


def add_scores(graph: ir.Model, operator: str | None) -> None:
    """Give a graph of logits a second output, such as their Softmax."""
    if operator is not None:
        logits = graph.graph.outputs[0]
        scores = append(graph, operator, logits)
        scores.type, scores.shape = logits.type, logits.shape
        set_outputs(graph, {"logits": logits, "scores": scores})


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


def start(graph: ir.Model, threads: int | None = None, expose: Sequence[str] = (), target: str = "cpu") -> OnnxGraph:
    """Load a graph into ONNX Runtime, with the values named in `expose` as further outputs."""
    proto = ir.to_proto(graph)
    for name in sorted(set(expose) - {output.name for output in proto.graph.output}):
        proto.graph.output.add(name=name)
    return OnnxGraph(proto.SerializeToString(), threads, target)

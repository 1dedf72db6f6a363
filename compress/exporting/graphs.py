"""Small edits to ONNX graphs that exporting and quantizing share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from edge_runtime.graph import OnnxGraph
from edge_runtime.manifest import GRAPH_FILE, WEIGHTS_FILE

# The newest that every ONNX Runtime since 1.23 loads.
IR_VERSION = 10
OPSET = 21
RUNTIME_DOMAIN = "com.microsoft"
# An ONNX file holds 2 GB at most, and is copied several times while it loads. More than this is kept beside it.
LARGEST_FILE_BYTES = 2**30
_DRAWING = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli")


class Editor:
    """Adds nodes and constants to a graph, just before a given node."""

    def __init__(self, graph: ir.Model, before: ir.Node) -> None:
        self._graph = graph.graph
        self._before = before
        self._place: Callable[[ir.Node], None] = partial(self._graph.insert_before, before)

    def constant(self, name: str, array: np.ndarray) -> ir.Value:
        if name not in self._graph.initializers:
            self._graph.register_initializer(ir.val(name, const_value=ir.tensor(array, name=name)))
        return self._graph.initializers[name]

    def node(self, operator: str, *inputs: ir.Value | None, domain: str = "", **attributes: Any) -> ir.Value:
        return self.nodes(operator, 1, *inputs, domain=domain, **attributes)[0]

    def nodes(
        self, operator: str, outputs: int, *inputs: ir.Value | None, domain: str = "", **attributes: Any
    ) -> Sequence[ir.Value]:
        self._place(node := ir.node(operator, inputs, attributes, domain=domain, num_outputs=outputs))
        self._graph.opset_imports.setdefault(domain, 1)
        return node.outputs

    def switch(self, name: str) -> ir.Value:
        """Give the graph a new input that is true or false."""
        self._graph.inputs.append(value := ir.val(name, ir.DataType.BOOL, []))
        return value

    def branch(self, compute: Callable[[Editor], ir.Value]) -> ir.Graph:
        """Return what `compute` adds, as a branch of an If."""
        inside, branch = copy(self), ir.Graph([], [], nodes=[], name=compute.__name__)
        inside._place = branch.append
        branch.outputs.append(result := compute(inside))
        result.dtype = ir.DataType.FLOAT
        return branch

    def take_bias(self) -> ir.Value | None:
        """If all that follows the node is the addition of a constant vector, remove that and return the vector."""
        product = self._before.outputs[0]
        if [node.op_type for node in product.consumers()] != ["Add"] or product.is_graph_output():
            return None
        (add,) = product.consumers()
        bias = add.inputs[add.inputs[0] is product]
        if bias is None or bias.const_value is None or bias.const_value.shape.rank() != 1 or bias.const_value.size == 1:
            return None
        product.name, product.type, product.shape = add.outputs[0].name, add.outputs[0].type, add.outputs[0].shape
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


def ancestors(nodes: Iterable[ir.Node], barriers: Collection[str] = ()) -> set[ir.Node]:
    """Return these nodes and all that they are computed from, but not by way of the operators in `barriers`."""
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found and node.op_type not in barriers:
            found.add(node)
            waiting += node.predecessors()
    return found


def weight_bytes(graph: ir.Model) -> int:
    return sum(value.const_value.nbytes for value in graph.graph.initializers.values() if value.const_value is not None)


def start(graph: ir.Model, threads: int | None = None, expose: Sequence[str] = (), target: str = "cpu") -> OnnxGraph:
    """Load a graph into ONNX Runtime, with the values named in `expose` as further outputs.

    Any random numbers are seeded, so that two forms of one graph draw the same and can be compared.
    """
    graph, wanted = graph.clone(), set(expose)
    for number, node in enumerate(node for node in graph.graph.all_nodes() if node.op_type in _DRAWING):
        node.attributes.setdefault("seed", ir.AttrFloat32("seed", number + 1))
    values = (value for node in graph.graph for value in node.outputs if not value.is_graph_output())
    graph.graph.outputs.extend([value for value in values if value.name in wanted])
    if weight_bytes(graph) < LARGEST_FILE_BYTES:
        return OnnxGraph(ir.to_proto(graph).SerializeToString(), threads, target)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        ir.save(graph, path := Path(folder, GRAPH_FILE), external_data=WEIGHTS_FILE)
        return OnnxGraph(path, threads, target)

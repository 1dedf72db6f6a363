"""The places in a graph that hold weights, and the values that reach them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import ancestors, start
from compress.exporting.parts import in_encoder
from edge_runtime.graph import Arrays

# Below this many weights, the extra nodes cost more than the integers save.
SMALLEST_MATRIX = 1024
CHECKED_ROWS = 128


@dataclass(frozen=True)
class Site:
    """An activation, and the matrices that multiply it. They share its quantized form."""

    name: str
    weights: dict[str, np.ndarray]
    """Each is (inputs, outputs)."""
    is_tied: bool
    """Whether words are looked up in one of the matrices too."""
    is_stepwise: bool = False
    """Whether it is in a decoder, which multiplies one token at a time."""
    is_head: bool = False
    """Whether it comes after the last norm."""

    def joined(self) -> np.ndarray:
        return np.concatenate(list(self.weights.values()), axis=1)


def matrix_of(value: ir.Value | None) -> np.ndarray | None:
    if value is None or value.const_value is None or value.const_value.dtype != ir.DataType.FLOAT:
        return None
    array = value.const_value.numpy()
    return array if array.ndim == 2 and array.size >= SMALLEST_MATRIX else None


def products(graph: ir.Model) -> Iterator[tuple[ir.Node, ir.Value, str, np.ndarray]]:
    """Yield each product with a weight matrix, as (node, activation, weight's name, weight)."""
    for node in list(graph.graph):
        if node.op_type == "MatMul":
            activation, weight = node.inputs
            matrix = matrix_of(weight)
            if activation is not None and not activation.is_initializer() and weight is not None and matrix is not None:
                yield node, activation, str(weight.name), matrix


def find_sites(graph: ir.Model) -> list[Site]:
    weights: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for _, activation, name, matrix in products(graph):
        weights[str(activation.name)][name] = matrix
    tables = {node.inputs[0].name for node in graph.graph if node.op_type == "Gather" and node.inputs[0] is not None}
    decodes, once = any(value.name == "positions" for value in graph.graph.inputs), in_encoder(graph)
    norms = [node for node in graph.graph if node.op_type == "LayerNormalization"]
    body = {value.name for node in ancestors(norms) if node.op_type == "MatMul" for value in node.inputs if value}
    return [
        Site(
            name,
            matrices,
            not tables.isdisjoint(matrices),
            decodes and name not in once,
            bool(norms) and name not in body,
        )
        for name, matrices in weights.items()
    ]


def only(names: Sequence[str], values: Arrays) -> Arrays:
    return {name: values[name].copy() for name in names}


class Probe:
    """The float graph, run on one unpadded row at a time, so that memory does not grow with the sample."""

    def __init__(
        self, graph: ir.Model, sites: Sequence[Site], samples: Sequence[Arrays], outputs: Sequence[str]
    ) -> None:
        self._graph = start(graph, expose=[site.name for site in sites])
        self._sites = [site.name for site in sites]
        self._samples, self._outputs = samples, outputs
        self.outputs: dict[int, Arrays] = {}
        """Those outputs for each sample, once they have been run."""

    def answer(self, sample: Arrays) -> Arrays:
        return only(self._outputs, self._graph.run(sample))

    def __iter__(self) -> Iterator[Arrays]:
        """Yield each site's activation, as (tokens, channels)."""
        for index, sample in enumerate(self._samples):
            values = sample | self._graph.run(sample)
            if index < CHECKED_ROWS:
                self.outputs.setdefault(index, only(self._outputs, values))
            yield {name: values[name].reshape(-1, values[name].shape[-1]) for name in self._sites}

"""One product in place of a decoder's three for queries, keys and values. A step is short enough for nodes to count."""

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import Editor

# Of MatMulNBits' inputs after the first: weights, scales, zeros, an order that is never given, and a bias.
_STORED = 5


def pack_projections(graph: ir.Model) -> None:
    for attention in [node for node in graph.graph if node.op_type == "GroupQueryAttention"]:
        products = [node for value in attention.inputs[:3] if value is not None and (node := value.producer())]
        if len(products) < 3 or len(set(map(_form, products))) > 1 or products[0].op_type != "MatMulNBits":
            continue
        edit, first, name = Editor(graph, attention), products[0], getattr(products[0].inputs[1], "name", "")
        widths = [node.attributes.get_int("N", 0) for node in products]
        stored = [_joined([_stored(node, at) for node in products], widths) for at in range(1, _STORED + 1)]
        inputs = [None if x is None else edit.constant(f"{name}.packed.{at}", x) for at, x in enumerate(stored)]
        settings = {key: attribute.value for key, attribute in first.attributes.items()} | {"N": sum(widths)}
        packed = edit.node(first.op_type, first.inputs[0], *inputs, domain=first.domain, **settings)
        for index, value in enumerate((packed, None, None)):
            attention.replace_input_with(index, value)


def _form(node: ir.Node) -> tuple[object, ...]:
    return node.op_type, node.inputs[0], node.attributes.get_int("bits")


def _stored(node: ir.Node, index: int) -> np.ndarray | None:
    value = node.inputs[index] if index < len(node.inputs) else None
    return None if value is None or value.const_value is None else value.const_value.numpy()


def _joined(parts: list[np.ndarray | None], widths: list[int]) -> np.ndarray | None:
    """Only a bias can be missing from some of the parts, and is then zero."""
    if all(part is None for part in parts):
        return None
    return np.concatenate([np.zeros(width, np.float32) if x is None else x for x, width in zip(parts, widths)])

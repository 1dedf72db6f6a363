"""Putting integers in place of a graph's float weights."""

from collections.abc import Mapping

import onnx_ir as ir

from compress.exporting.graphs import Editor, tidy
from compress.quantization.rounding import round_to_integers
from compress.quantization.schemes import PerToken, Scheme
from compress.quantization.sites import matrix_of, products

# Position and segment tables are no larger than this, and are too small to be worth rounding.
SMALLEST_TABLE_ROWS = 515


def rewrite(original: ir.Model, schemes: Mapping[str, Scheme], tables: bool = True) -> ir.Model:
    """Return a quantized copy. Sites that have no scheme stay in float."""
    graph = original.clone()
    quantized: dict[str, tuple[ir.Value, ...]] = {}
    for node, activation, name, matrix in products(graph):
        site = str(activation.name)
        if site not in schemes:
            continue
        scheme, edit = schemes[site], Editor(graph, node)
        if site not in quantized:
            if scheme.factors is not None:
                activation = edit.node("Mul", activation, edit.constant(f"{site}.smoothing", scheme.factors))
            quantized[site] = scheme.activation.quantize(edit, activation, site)
        integers, scale = scheme.integer_weights(matrix)
        # A matrix that two sites share is rounded once for each only if their smoothing differs.
        prefix = name if scheme.factors is None else f"{name}.{site}"
        weight, step = edit.constant(f"{prefix}.int8", integers), edit.constant(f"{prefix}.scale", scale)
        edit.replace_with(scheme.activation.multiply(edit, quantized[site], weight, step))
    if tables:
        _rewrite_tables(graph)
    tidy(graph)
    return graph


def _rewrite_tables(graph: ir.Model) -> None:
    for node in [node for node in graph.graph if node.op_type == "Gather"]:
        (weight, ids), axis = node.inputs, node.attributes.get_int("axis", 0)
        table = matrix_of(weight)
        if weight is not None and table is not None and table.shape[axis] >= SMALLEST_TABLE_ROWS:
            # A table whose words are columns is tied to a product, and shares its integers.
            integers, scale = Scheme(PerToken()).integer_weights(table) if axis else round_to_integers(table, axis=1)
            edit = Editor(graph, node)
            rows = edit.node("Gather", edit.constant(f"{weight.name}.int8", integers), ids, axis=axis)
            steps = edit.node("Gather", edit.constant(f"{weight.name}.scale", scale), ids)
            edit.replace_with(edit.node("Mul", edit.node("Cast", rows, to=ir.DataType.FLOAT), steps))

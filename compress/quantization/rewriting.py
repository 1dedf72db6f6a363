"""Putting integers in place of a graph's float weights."""

from collections.abc import Mapping

import onnx_ir as ir

from compress.exporting.graphs import Editor, tidy
from compress.quantization.blockwise import Blocks
from compress.quantization.rounding import round_to_integers
from compress.quantization.schemes import AnyScheme, PerToken, Scheme
from compress.quantization.shortlist import Shortlist
from compress.quantization.sites import matrix_of, products

# Position and segment tables are no larger than this, and are too small to be worth rounding.
SMALLEST_TABLE_ROWS = 515


def rewrite(
    original: ir.Model,
    schemes: Mapping[str, AnyScheme],
    tables: bool = True,
    rounded: Mapping[str, Blocks] | None = None,
) -> ir.Model:
    """Return a quantized copy. Sites that have no scheme stay in float. Matrices that come `rounded` need none."""
    graph = original.clone()
    prepared: dict[str, tuple[ir.Value, ...]] = {}
    for node, activation, name, matrix in products(graph):
        site, edit = str(activation.name), Editor(graph, node)
        if rounded and name in rounded:
            edit.replace_with(rounded[name].product(edit, activation, name, edit.take_bias()))
        elif (scheme := schemes.get(site)) is not None:
            prepared[site] = prepared.get(site) or scheme.prepare(edit, activation)
            edit.replace_with(scheme.multiply(edit, prepared[site], name, matrix))
            if isinstance(scheme, Shortlist):
                _look_words_up_in(scheme, graph, name)
    if tables:
        _rewrite_tables(graph)
    tidy(graph)
    return graph


def _look_words_up_in(shortlist: Shortlist, graph: ir.Model, name: str) -> None:
    for lookup in graph.graph.initializers[name].consumers():
        (transpose,), ids = lookup.outputs[0].consumers(), lookup.inputs[1]
        assert ids is not None
        edit = Editor(graph, transpose)
        edit.replace_with(shortlist.look_up(edit, ids, name))
        graph.graph.remove(lookup, safe=True)


def _rewrite_tables(graph: ir.Model) -> None:
    for node in [node for node in graph.graph if node.op_type == "Gather"]:
        (weight, ids), axis = node.inputs, node.attributes.get_int("axis", 0)
        table = matrix_of(weight)
        if weight is None or ids is None or table is None or ids.name == "positions":
            continue
        if table.shape[axis] >= SMALLEST_TABLE_ROWS:
            # A table whose words are columns is tied to a product, and shares its integers.
            integers, scale = Scheme(PerToken()).integer_weights(table) if axis else round_to_integers(table, axis=1)
            edit = Editor(graph, node)
            rows = edit.node("Gather", edit.constant(f"{weight.name}.int8", integers), ids, axis=axis)
            steps = edit.node("Gather", edit.constant(f"{weight.name}.scale", scale), ids)
            edit.replace_with(edit.node("Mul", edit.node("Cast", rows, to=ir.DataType.FLOAT), steps))

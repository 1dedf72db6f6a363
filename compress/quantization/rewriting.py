"""Putting integers in place of a graph's float weights."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import onnx_ir as ir

from compress.exporting.graphs import Editor, ancestors, tidy
from compress.quantization.blockwise import Blocks
from compress.quantization.packing import pack_projections
from compress.quantization.rounding import round_to_integers
from compress.quantization.schemes import AnyScheme, PerToken, Scheme
from compress.quantization.shortlist import Shortlist
from compress.quantization.sites import SMALLEST_MATRIX, matrix_of, products
from compress.quantization.word_tables import look_up_in_four_bits

# Position and segment tables are no larger than this, and are too small to be worth rounding.
SMALLEST_TABLE_ROWS = 515

TableBits = Literal[4, 8] | None
"""Without any, tables stay in float. One that a product shares has eight at least."""
Filters = Literal["int8", "fp16"] | None
"""How convolutions' weights are stored. They are float again once loaded, so this saves space and not time."""


def rewrite(
    original: ir.Model,
    schemes: Mapping[str, AnyScheme],
    tables: TableBits = 8,
    rounded: Mapping[str, Blocks] | None = None,
    filters: Filters = None,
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
        _rewrite_tables(graph, tables)
    if filters:
        _store_filters(graph, filters)
    pack_projections(graph)
    graph.graph.sort()
    tidy(graph)
    return graph


def _look_words_up_in(shortlist: Shortlist, graph: ir.Model, name: str) -> None:
    for lookup in graph.graph.initializers[name].consumers():
        (transpose,), ids = lookup.outputs[0].consumers(), lookup.inputs[1]
        assert ids is not None
        edit = Editor(graph, transpose)
        edit.replace_with(shortlist.look_up(edit, ids, name))
        graph.graph.remove(lookup, safe=True)


def _rewrite_tables(graph: ir.Model, bits: TableBits) -> None:
    for node in [node for node in graph.graph if node.op_type == "Gather"]:
        (weight, ids), axis = node.inputs, node.attributes.get_int("axis", 0)
        table, edit = matrix_of(weight), Editor(graph, node)
        if weight is None or ids is None or table is None or ids.name == "positions":
            continue
        if axis not in (0, 1) or table.shape[axis] < SMALLEST_TABLE_ROWS:
            continue
        if bits == 4 and axis == 0 and ids.name == "input_ids" and table.shape[1] % 2 == 0:
            edit.replace_with(look_up_in_four_bits(edit, ids, str(weight.name), table))
        else:
            # A table whose words are columns is tied to a product, and shares its integers.
            integers, scale = Scheme(PerToken()).integer_weights(table) if axis else round_to_integers(table, axis=1)
            rows = edit.node("Gather", edit.constant(f"{weight.name}.int8", integers), ids, axis=axis)
            steps = edit.node("Gather", edit.constant(f"{weight.name}.scale", scale), ids)
            edit.replace_with(edit.node("Mul", edit.node("Cast", rows, to=ir.DataType.FLOAT), steps))


def convolutions(graph: ir.Model) -> Iterator[tuple[ir.Node, np.ndarray]]:
    """Those that lead to a whole number are left out: in a voice, the least change could alter a sound's length."""
    deciding = ancestors([node for node in graph.graph if node.op_type in ("Ceil", "Floor", "Round")], ("Shape",))
    for node in [node for node in graph.graph if node.op_type in ("Conv", "ConvTranspose") and node not in deciding]:
        weight = getattr(node.inputs[1], "const_value", None)
        if weight is not None and weight.dtype == ir.DataType.FLOAT and weight.size >= SMALLEST_MATRIX:
            yield node, weight.numpy()


def _store_filters(graph: ir.Model, filters: Filters) -> None:
    for node, weight in convolutions(graph):
        edit, name = Editor(graph, node), getattr(node.inputs[1], "name", "")
        rows = weight.reshape(len(weight), -1)
        integers, scale = round_to_integers(rows, axis=1)
        stored = integers if filters == "int8" else (rows / scale).astype(np.float16)
        floats = edit.node(
            "Cast", edit.constant(f"{name}.{filters}", stored.reshape(weight.shape)), to=ir.DataType.FLOAT
        )
        steps = edit.constant(f"{name}.scale", scale.reshape(-1, *[1] * (weight.ndim - 1)))
        node.replace_input_with(1, edit.node("Mul", floats, steps))

"""An encoder-decoder is quantized as one graph, and run as two. They meet at the values named `memory.*`."""

import onnx_ir as ir

from compress.exporting.graphs import ancestors, set_outputs, tidy


def join(encoder: ir.Model, decoder: ir.Model) -> ir.Model:
    """Both are used up. An input or a weight that they both name becomes one."""
    first, second = encoder.graph, decoder.graph
    known = {value.name: value for value in (*first.inputs, *first.outputs, *first.initializers.values())}
    own = {value.name for node in first for value in node.outputs} | known.keys()
    inputs, weights, outputs, nodes = (
        list(second.inputs),
        list(second.initializers.values()),
        list(second.outputs),
        list(second),
    )
    for held in (second.inputs, second.initializers, second.outputs):
        held.clear()
    second.remove(nodes)
    for value in (*inputs, *weights):
        twin = known.get(value.name)
        if twin is not None and (value.const_value is None or _holds_the_same(twin, value)):
            value.replace_all_uses_with(twin)
        elif value.const_value is None:
            first.inputs.append(value)
        else:
            value.name = f"decoder.{value.name}" if value.name in own else value.name
            first.register_initializer(value)
    for value in (value for node in nodes for value in node.outputs if value.name in own):
        value.name = f"decoder.{value.name}"
    first.extend(nodes)
    first.opset_imports.update(second.opset_imports)
    set_outputs(encoder, {str(value.name): value for value in (*outputs, *first.outputs)})
    return encoder


def split(graph: ir.Model) -> tuple[ir.Model | None, ir.Model]:
    """Return the encoder, if there is one, and the rest. They share the graph's weights."""
    if not _memory(graph):
        return None, graph
    encoder, decoder = graph.clone(), graph.clone()
    sources = [value for value in encoder.graph.inputs if str(value.name).startswith("source_")]
    encoder.graph = ir.convenience.extract(encoder.graph, sources, _memory(encoder))
    for value in _memory(decoder):
        decoder.graph.outputs.remove(value)
        given, value.name = ir.val(value.name, value.dtype, value.shape), None
        value.replace_all_uses_with(given)
        decoder.graph.inputs.append(given)
    for part in (encoder, decoder):
        tidy(part)
        for unused in [value for value in part.graph.inputs if not value.uses()]:
            part.graph.inputs.remove(unused)
    return encoder, decoder


def in_encoder(graph: ir.Model) -> set[str]:
    """Return the names of the values that are computed once for each source."""
    nodes = ancestors(filter(None, (value.producer() for value in _memory(graph))))
    return {str(value.name) for node in nodes for value in node.outputs}


def _memory(graph: ir.Model) -> list[ir.Value]:
    return [value for value in graph.graph.outputs if str(value.name).startswith("memory.")]


def _holds_the_same(first: ir.Value, second: ir.Value) -> bool:
    a, b = first.const_value, second.const_value
    return a is not None and b is not None and (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()

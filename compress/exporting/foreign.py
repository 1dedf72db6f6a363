"""ONNX graphs that were not traced from our own Transformer: reading them, and showing the quantizer their weights."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError
from onnx_ir.passes import common as passes
from onnxscript import optimizer

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.graphs import Editor, tidy
from compress.tasks.interface import Interface

# The quantizer's nodes take their axes as an input, which older operator sets do not allow.
OLDEST_OPSET = 18
LARGEST_FOLDED = 2**26


def graph_file(path: Path) -> Path:
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    if len(files) > 1:
        raise InputError(f"{path} holds {', '.join(file.name for file in files)}. Give the path of the one to use.")
    if not files[0].is_file():
        raise InputError(f"There is no file {path}.")
    return files[0]


def read_graph(file: Path) -> ir.Model:
    try:
        # The converter takes 2 GB at most, so weights that lie beside the graph are read after it.
        proto = onnx.load(file, load_external_data=False)
        if next(opset.version for opset in proto.opset_import if opset.domain in ("", "ai.onnx")) < OLDEST_OPSET:
            proto = onnx.version_converter.convert_version(proto, OLDEST_OPSET)
        onnx.load_external_data_for_model(proto, str(file.parent))
    except (OSError, ValueError, DecodeError, RuntimeError, StopIteration, onnx.checker.ValidationError) as error:
        raise InputError(f"Cannot read {file}: {first_line(error)}. Export it again.") from error
    return ir.from_proto(proto)


def read_foreign(file: Path) -> Exported:
    graph = read_graph(file)
    passes.RemoveInitializersFromInputsPass()(graph)
    if odd := next((value for value in graph.graph.inputs if not isinstance(value.type, ir.TensorType)), None):
        raise InputError(f"{file} takes '{odd.name}', which is not a tensor.")
    types = {str(value.name): value.dtype.numpy() for value in graph.graph.inputs if value.dtype is not None}
    return Exported(for_quantizing(graph), interface_for(types), precision_of(graph))


def interface_for(inputs: Mapping[str, np.dtype]) -> Interface:
    return Interface("tensors", (), "", 0, {"inputs": {name: str(kind) for name, kind in inputs.items()}})


def precision_of(graph: ir.Model) -> str:
    types = {value.dtype for value in graph.graph.initializers.values()}
    if types & {ir.DataType.INT8, ir.DataType.UINT8}:
        return "int8"
    return "fp16" if ir.DataType.FLOAT16 in types else "fp32"


def for_quantizing(graph: ir.Model) -> ir.Model:
    """Make each product with a weight a MatMul with a constant, however the weight was sliced or turned on the way."""
    if precision_of(graph) != "fp32":
        return graph
    for node in [node for node in graph.graph if node.op_type == "Gemm"]:
        settings, (x, weight, *bias), edit = node.attributes, node.inputs, Editor(graph, node)
        if settings.get_float("alpha", 1) == settings.get_float("beta", 1) == 1 and not settings.get_int("transA", 0):
            product = edit.node(
                "MatMul", x, edit.node("Transpose", weight) if settings.get_int("transB", 0) else weight
            )
            edit.replace_with(edit.node("Add", product, *bias) if any(bias) else product)
    optimizer.fold_constants(
        graph, input_size_limit=LARGEST_FOLDED, output_size_limit=LARGEST_FOLDED, should_fold=_rearranges
    )
    passes.LiftConstantsToInitializersPass()(graph)
    tidy(graph)
    return graph


def _rearranges(node: ir.Node) -> bool:
    return node.op_type in (
        "Identity",
        "Transpose",
        "Slice",
        "Split",
        "Concat",
        "Reshape",
        "Gather",
        "Squeeze",
        "Unsqueeze",
    )

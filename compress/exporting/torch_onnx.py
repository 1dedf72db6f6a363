"""Calling torch's exporter, so that the graph's weights keep their parameters' names."""

from contextlib import redirect_stderr
from functools import cache
from io import StringIO
from typing import Any
from unittest.mock import patch

import onnx_ir as ir
import torch
from onnxscript import opset21, optimizer
from torch import nn
from torch.onnx._internal.exporter._registration import ONNXRegistry

from compress.exporting.graphs import IR_VERSION, OPSET, Editor, tidy
from compress.model import kernels
from compress.progress import libraries_silenced

# torch parses the source of all its ONNX functions anew for each export, which takes longer than tracing a block.
_REGISTRY_KEPT = patch.object(ONNXRegistry, "from_torchlib", staticmethod(cache(ONNXRegistry.from_torchlib)))


def trace(
    module: nn.Module,
    inputs: dict[str, Any],
    outputs: list[str],
    fused: bool,
    axes: Any = None,
    names: list[str] | None = None,
) -> ir.Model:
    # Where it fails, torch prints all that it has traced.
    with kernels.fused(fused), libraries_silenced(), redirect_stderr(StringIO()), _REGISTRY_KEPT:
        program = torch.onnx.export(
            module.eval(),
            kwargs=inputs,
            input_names=names or list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
            opset_version=OPSET,
            custom_translation_table={torch.ops.aten.remainder.Scalar: _remainder},
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = program.model
        _store_transposed(graph)
        _drop_zero_biases(graph)
        optimizer.optimize_ir(graph)
    graph.ir_version = IR_VERSION
    tidy(graph)
    return graph


def _remainder(x: Any, divisor: Any) -> Any:
    """The exporter's own fails if the divisor is a size that can vary."""
    divisor = opset21.CastLike(divisor, x)
    if x.dtype.is_integer():
        return opset21.Mod(x, divisor)
    return opset21.Sub(x, opset21.Mul(opset21.Floor(opset21.Div(x, divisor)), divisor))


def _store_transposed(graph: ir.Model) -> None:
    """Fold each weight's Transpose ourselves, because the optimizer would lose the weight's name."""
    for node in list(graph.graph):
        weight = node.inputs[0] if node.op_type == "Transpose" else None
        if weight is not None and weight.const_value is not None and len(weight.uses()) == 1:
            weight.const_value = ir.tensor(weight.const_value.numpy().T.copy(), name=weight.name)
            weight.shape = ir.Shape(weight.const_value.numpy().shape)
            node.outputs[0].replace_all_uses_with(weight)
            graph.graph.remove(node, safe=True)


def _drop_zero_biases(graph: ir.Model) -> None:
    for node in [node for node in graph.graph if node.op_type == "Add"]:
        x, bias = node.inputs
        weights = None if bias is None or not str(bias.name).endswith(".bias") else bias.const_value
        if x is not None and weights is not None and not weights.numpy().any() and not x.is_graph_input():
            Editor(graph, node).replace_with(x)

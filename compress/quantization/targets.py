"""Which operators each target gets. `python -m benchmarks.kernels` measures the choices."""

import onnx_ir as ir

from compress.errors import InputError

_EVERYWHERE = {
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "GroupQueryAttention",
    "BiasGelu",
    "FastGelu",
    "MatMulNBits",
}
ALLOWED = {"arm64": _EVERYWHERE | {"GatherBlockQuantized"}, "web": _EVERYWHERE | {"DynamicQuantizeMatMul"}}
"""Beyond ONNX's standard operators, those that have been run and measured there."""


def check_operators(graph: ir.Model, target: str) -> None:
    others = {node.op_type for node in graph.graph.all_nodes() if node.domain not in ("", "ai.onnx")}
    if target in ALLOWED and (refused := others - ALLOWED[target]):
        raise InputError(
            f"The graph has {', '.join(sorted(refused))}, which the target {target} does not allow. "
            "Start from the PyTorch model, or from an ONNX file that has not been optimized."
        )

"""The quantize stage: from a float graph and sample text to a bundle of lower precision."""

import warnings
from dataclasses import replace

import onnx_ir as ir
from onnx_ir.passes import common as passes

from compress.data.examples import Examples
from compress.errors import InputError
from compress.exporting.bundles import Exported
from compress.exporting.graphs import tidy
from compress.quantization.calibration import Fallback
from compress.quantization.guarded import Plan, plan_quantization
from compress.quantization.pinning import pinned
from compress.quantization.samples import samples_for
from compress.quantization.targets import check_operators
from compress.settings import Quantize
from compress.tasks import task_of
from compress.tasks.task import Task

Quantized = tuple[Exported, list[dict[str, object]]]
"""The model, and what became of each of its layers."""


def plan(exported: Exported, examples: Examples, settings: Quantize) -> Plan:
    task, is_asked = task_of(exported.interface), "rows" in settings.model_fields_set
    samples = samples_for(exported, examples, settings.rows if is_asked else task.usual_rows or settings.rows)
    settings = settings if task.can_smooth else settings.model_copy(update={"smoothing": 0})
    graph = exported.graph
    if any(name.startswith("mergers.") for name in graph.graph.initializers):
        graph, samples = pinned(graph, samples)
    return plan_quantization(graph, samples, settings, task.kind, _fallback(task))


def _fallback(task: Task) -> Fallback:
    # These need most sites finer, and without VNNI an encoder that is mostly in blocks is slower than float.
    if task.kind in ("boxes", "letters", "tensors"):
        return "float arithmetic"
    # Encoders of text seldom need blocks, and are kept to the kernels that every host is quick with.
    return "blocks" if task.kind == "tokens" or task.reads_files else None


def quantize(exported: Exported, examples: Examples, settings: Quantize) -> Quantized:
    if settings.target == "cuda" and exported.interface.writes:
        raise InputError("Decoding keeps its cache in main memory, so it has no cuda target. Use cpu, arm64 or web.")
    if settings.target == "cuda":
        return replace(exported, graph=_to_half(exported.graph), precision="fp16", target="cuda"), []
    return follow(plan(exported, examples, settings), exported, settings)


def follow(chosen: Plan, exported: Exported, settings: Quantize) -> Quantized:
    precision = f"int8-{settings.method}" if chosen.schemes else chosen.filters or "fp32"
    precision = "int4" if chosen.four_bits else precision
    check_operators(graph := chosen.apply(exported.graph), settings.target)
    return replace(exported, graph=graph, precision=precision, target=settings.target), chosen.describe()


def _to_half(graph: ir.Model) -> ir.Model:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    # The converter's own inference copies the weights, and so stops at 2 GB.
    proto = ir.to_proto(passes.ShapeInferencePass(check_type=False, strict_mode=False)(graph.clone()).model)
    with warnings.catch_warnings(action="ignore"):
        half = ir.from_proto(
            convert_float_to_float16(proto, keep_io_types=True, max_finite_val=6e4, disable_shape_infer=True)
        )
    half.graph.sort()
    tidy(half)
    return half

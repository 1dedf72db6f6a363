"""Each peer's INT8 model, in every setting that might be its fastest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nncf
import numpy as np
import onnx
import onnxruntime
import openvino
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model
from optimum import onnxruntime as optimum

from compress.measure.machine import is_arm
from edge_runtime.graph import Arrays

Call = Callable[[Arrays], Sequence[np.ndarray]]
"""From token ids to the graph's outputs."""
MODEL_CLASSES = {
    "text-classification": optimum.ORTModelForSequenceClassification,
    "reranking": optimum.ORTModelForSequenceClassification,
    "token-classification": optimum.ORTModelForTokenClassification,
    "question-answering": optimum.ORTModelForQuestionAnswering,
    "image-classification": optimum.ORTModelForImageClassification,
    "embeddings": optimum.ORTModelForFeatureExtraction,
}


class Peer(NamedTuple):
    name: str
    folder: Path
    start: Callable[[int], Call]
    """Loads it, for this many threads."""


def build_peers(model: str, task: str, calibration: Sequence[Arrays], work: Path) -> Iterator[Peer]:
    exported = work / "float"
    if not exported.exists():
        MODEL_CLASSES[task].from_pretrained(model, export=True).save_pretrained(exported)
    yield from _optimum(exported, work)
    yield from _fused(exported, "vit" if task.startswith("image") else "bert", work)
    yield from _openvino(exported, calibration, work)


def _optimum(exported: Path, work: Path) -> Iterator[Peer]:
    presets = optimum.AutoQuantizationConfig
    preset = presets.arm64 if is_arm() else presets.avx512_vnni
    for per_channel in (False, True):
        name = f"Optimum dynamic INT8, per {'channel' if per_channel else 'tensor'}"
        folder = work / f"optimum-{per_channel}"
        if not folder.exists():
            # ONNX Runtime's integer convolution is slower than its float one, or missing.
            settings = preset(is_static=False, per_channel=per_channel)
            settings.operators_to_quantize = [x for x in settings.operators_to_quantize if x != "Conv"]
            optimum.ORTQuantizer.from_pretrained(exported).quantize(settings, folder)
        file = folder / "model_quantized.onnx"
        yield Peer(name, folder, partial(_session, file, True))
        yield Peer(f"{name}, unfused norms", folder, partial(_session, file, False))


def _fused(exported: Path, family: str, work: Path) -> Iterator[Peer]:
    for fuse_norms in (True, False):
        folder = work / f"fused-{fuse_norms}"
        if not (folder / "model.onnx").exists():
            folder.mkdir(exist_ok=True)
            options = FusionOptions(family)
            options.enable_skip_layer_norm = options.enable_bias_skip_layer_norm = fuse_norms
            fused = optimize_model(str(exported / "model.onnx"), family, optimization_options=options, opt_level=1)
            extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            settings = {"weight_type": QuantType.QInt8, "nodes_to_exclude": _convolutions(fused.model)}
            quantize_dynamic(fused.model, folder / "model.onnx", extra_options=extra, **settings)
        name = "ONNX Runtime fused INT8" + ("" if fuse_norms else ", unfused norms")
        yield Peer(name, folder, partial(_session, folder / "model.onnx", fuse_norms))


def _convolutions(model: onnx.ModelProto) -> list[str]:
    return [node.name for node in model.graph.node if node.op_type == "Conv"]


def _openvino(exported: Path, calibration: Sequence[Arrays], work: Path) -> Iterator[Peer]:
    core = openvino.Core()
    for preset in (nncf.QuantizationPreset.MIXED, nncf.QuantizationPreset.PERFORMANCE):
        folder = work / f"openvino-{preset.value}"
        if not folder.exists():
            model = core.read_model(exported / "model.onnx")
            names = [port.any_name for port in model.inputs]
            rows = nncf.Dataset([{name: row[name] for name in names} for row in calibration])
            quantized = nncf.quantize(model, rows, model_type=nncf.ModelType.TRANSFORMER, preset=preset)
            openvino.save_model(quantized, folder / "model.xml")
        yield Peer(f"OpenVINO with NNCF, {preset.value}", folder, partial(_request, core, folder / "model.xml"))


def _request(core: openvino.Core, file: Path, threads: int) -> Call:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    compiled = core.compile_model(file, "CPU", settings)
    request, names = compiled.create_infer_request(), [port.any_name for port in compiled.inputs]
    return lambda row: request.infer({x: row[x] for x in names}, share_inputs=True, share_outputs=True).to_tuple()


def _session(file: Path, fuse_norms: bool, threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # This fusion is on by default, and is slower on some CPUs than the nodes that it replaces.
    disabled = [] if fuse_norms else ["SkipLayerNormFusion"]
    session = onnxruntime.InferenceSession(file, options, disabled_optimizers=disabled)
    names = [value.name for value in session.get_inputs()]
    return lambda row: session.run(None, {name: row[name] for name in names})

"""Timing on a CUDA GPU. Every call ends by copying its answers to the host, which waits for the GPU to finish."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime

from compress.errors import CompressError, InputError
from edge_runtime.graph import CUDA, Arrays

BATCH_SIZES = (1, 8, 32, 128)
# ONNX Runtime keeps arithmetic on shapes on the CPU by design. These are what must not be there.
HEAVY_OPERATORS = ("MatMul", "Gemm", "Attention", "Normalization", "Gelu", "Softmax")


def require_gpu() -> None:
    if CUDA not in onnxruntime.get_available_providers():
        raise InputError(
            "ONNX Runtime has no CUDA provider here, so there is no GPU figure. On a machine with an NVIDIA GPU, run: "
            "pip uninstall -y onnxruntime && pip install onnxruntime-gpu"
        )


def placement(graph: Path, inputs: Arrays, provider: str = CUDA) -> dict[str, int]:
    """Return how many nodes each provider ran, once every heavy one is seen to have run on `provider`."""
    options = onnxruntime.SessionOptions()
    with TemporaryDirectory() as scratch:
        options.enable_profiling, options.profile_file_prefix, options.log_severity_level = True, f"{scratch}/run", 4
        wanted = [name for name in onnxruntime.get_available_providers() if name in (provider, "CPUExecutionProvider")]
        session = onnxruntime.InferenceSession(graph, options, providers=wanted)
        session.run(None, {value.name: inputs[value.name] for value in session.get_inputs()})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [
        (event["args"]["op_name"], event["args"]["provider"]) for event in events if "provider" in event.get("args", ())
    ]
    if all(ran_on != provider for _, ran_on in nodes):
        raise InputError(
            f"No node ran on {provider}, so there is no GPU figure. Check the GPU's driver with nvidia-smi."
        )
    if strayed := {name for name, ran_on in nodes if ran_on != provider and any(x in name for x in HEAVY_OPERATORS)}:
        raise CompressError(f"{', '.join(sorted(strayed))} fell back to the CPU, so a time would not be the GPU's.")
    return dict(Counter(ran_on for _, ran_on in nodes))

"""An ONNX graph, loaded into ONNX Runtime."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

Arrays = dict[str, np.ndarray]

CUDA = "CUDAExecutionProvider"
# On a CPU, enough to keep the matrix kernels busy, and few enough that activations stay in the cache.
BATCH_TOKENS, GPU_BATCH_TOKENS = 256, 32_768


class Graph(Protocol):
    """Named arrays in, named arrays out. Inputs that the graph does not take are ignored."""

    def run(self, inputs: Arrays) -> Arrays: ...


class OnnxGraph:
    def __init__(
        self, model: Path | bytes, threads: int | None = None, target: str = "cpu", operators: str | None = None
    ) -> None:
        """`operators` is a library of custom operators that the graph needs."""
        options = onnxruntime.SessionOptions()
        if operators:
            options.register_custom_ops_library(operators)
        options.intra_op_num_threads = threads or _cores_if_confined()
        # Errors come back as exceptions, so a log would only repeat them on the app's stderr.
        options.log_severity_level = 4
        # Worker threads stop spinning between calls, so that an idle model costs the app nothing.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = ["CPUExecutionProvider"]
        if target == "cuda" and CUDA in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            providers.insert(0, CUDA)
        # Its fallback is from the GPU to the CPU. With no GPU, it would only print the error on stdout and try again.
        self.session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=CUDA in providers)
        self.on_gpu = CUDA in self.session.get_providers()
        # A web bundle scales all of a call's tokens together, so a batch would change each row's answer.
        self.batch_tokens = GPU_BATCH_TOKENS if self.on_gpu else 1 if target == "web" else BATCH_TOKENS
        self.inputs = [value.name for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]
        self.shapes = {value.name: value.shape for value in self.session.get_outputs()}

    def run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self.outputs, self.session.run(self.outputs, {name: inputs[name] for name in self.inputs})))

    def bind(self, inputs: Arrays, outputs: Arrays) -> Callable[[], None]:
        """Return a call that reads these very arrays and writes into those. The caller keeps them alive."""
        binding = self.session.io_binding()
        for bind, arrays in ((binding.bind_input, {n: inputs[n] for n in self.inputs}), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        return partial(self.session.run_with_iobinding, binding)


def _cores_if_confined() -> int:
    """ONNX Runtime's default, 0, counts the machine's cores even where the process may use only some of them."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0

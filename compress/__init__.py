"""Distil, prune and quantize a Transformer into a small, fast bundle."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from compress.errors import CompressError, InputError

if TYPE_CHECKING:
    from compress.verbs.bench import bench
    from compress.verbs.check import check
    from compress.verbs.distill import distill
    from compress.verbs.eval import eval
    from compress.verbs.export import export
    from compress.verbs.inspect import inspect
    from compress.verbs.predict import predict
    from compress.verbs.prune import prune
    from compress.verbs.quantize import quantize
    from compress.verbs.report import report
    from compress.verbs.run import run

__all__ = ["CompressError", "InputError", "bench", "distill", "eval", "export", "inspect", "predict", "prune"]
__all__ += ["check", "quantize", "report", "run"]

# ONNX Runtime's official builds send telemetry unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Import a verb when it is first used, so that `--help` does not wait for any of them."""
    if name not in __all__:
        raise AttributeError(f"module 'compress' has no attribute '{name}'")
    return getattr(import_module(f"compress.verbs.{name}"), name)

"""Telling what MODEL is, without opening it."""

import re
from pathlib import Path
from typing import Any, Literal

from compress.errors import InputError
from compress.files import check_reachable
from compress.folders import CHECKPOINT_FILE, REPORT_FILE, stored_format
from compress.shipping.mobile_file import is_phone_file
from edge_runtime.manifest import MANIFEST_FILE

Model = Any
"""A path, a Hugging Face id, a transformers model, a module, or the result of another verb."""
Kind = Literal["bundle", "checkpoint", "torchscript", "mobile", "onnx", "transformers", "live", "module"]


def unwrapped(model: Model) -> Model:
    """Return the folder of another verb's result. A Keras model has a `path` too, which is only its name."""
    return path if isinstance(path := getattr(model, "path", None), Path) else model


def kind_of(model: Model, has_example_inputs: bool) -> Kind:
    if not isinstance(model, str | Path):
        return "module" if has_example_inputs else "live"
    if re.search(r"\.py:\w+$", str(model)):
        return "module"
    path = Path(model)
    check_reachable(path / MANIFEST_FILE)
    if (path / MANIFEST_FILE).is_file() or (path / CHECKPOINT_FILE).is_file():
        return "bundle" if (path / MANIFEST_FILE).is_file() else "checkpoint"
    if (path / REPORT_FILE).is_file() and stored_format(path):
        raise InputError(f"{path} is a run's folder. Give {path / 'bundle'} or {path / 'checkpoint'}.")
    if stored_format(path) == "compress-torchscript":
        return "torchscript"
    if is_phone_file(path):
        return "mobile"
    trainable = any(path.glob("*.safetensors")) or any(path.glob("pytorch_model*.bin"))
    return "onnx" if path.suffix == ".onnx" or (any(path.glob("*.onnx")) and not trainable) else "transformers"

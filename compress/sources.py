"""Opening whatever is given as MODEL, in the form that a verb needs.

Imports are deferred, so that a bundle opens without torch.
"""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import edge_runtime
from compress.errors import InputError
from compress.folders import CHECKPOINT_FILE, REPORT_FILE, stored_format
from compress.progress import Clock
from edge_runtime import BundleError, TextClassifier
from edge_runtime.manifest import MANIFEST_FILE

if TYPE_CHECKING:
    from compress.exporting.bundles import Exported
    from compress.importers.hub import Location
    from compress.model.checkpoint import Checkpoint

Model = Any
"""A path, a Hugging Face id, a transformers model, or the result of another verb."""
Kind = Literal["bundle", "checkpoint", "torchscript", "onnx", "transformers", "live"]


@dataclass
class Source:
    model: Model
    tokenizer: Any = None
    revision: str | None = None
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        self.model = getattr(self.model, "path", self.model)

    @property
    def name(self) -> str:
        return type(self.model).__name__ if self.kind == "live" else str(self.model)

    @cached_property
    def kind(self) -> Kind:
        if not isinstance(self.model, str | Path):
            return "live"
        path = Path(self.model)
        if (path / MANIFEST_FILE).is_file() or (path / CHECKPOINT_FILE).is_file():
            return "bundle" if (path / MANIFEST_FILE).is_file() else "checkpoint"
        if (path / REPORT_FILE).is_file() and stored_format(path):
            raise InputError(f"{path} is a run's folder. Give {path / 'bundle'} or {path / 'checkpoint'}.")
        if stored_format(path) == "compress-torchscript":
            return "torchscript"
        trainable = any(path.glob("*.safetensors")) or any(path.glob("pytorch_model*.bin"))
        return "onnx" if path.suffix == ".onnx" or (any(path.glob("*.onnx")) and not trainable) else "transformers"

    @property
    def is_trainable(self) -> bool:
        return self.kind in ("checkpoint", "transformers", "live")

    @cached_property
    def location(self) -> "Location":
        from compress.importers.hub import locate

        return locate(self.name, self.revision, self.clock)

    @cached_property
    def checkpoint(self) -> "Checkpoint":
        if not self.is_trainable:
            raise InputError(f"{self.name} is already exported ({self.kind}). Give the model that it was made from.")
        if self.kind == "transformers":
            location = self.location
            from compress.importers.pretrained import load_pretrained

            return load_pretrained(location)
        if self.kind == "checkpoint":
            from compress.model.checkpoint import load_checkpoint

            return load_checkpoint(Path(self.model))
        if not hasattr(self.model, "config"):
            raise InputError(f"The model must be a path, an id or a transformers model, not a {self.name}.")
        if self.tokenizer is None:
            raise InputError("A live model needs its tokenizer too: pass tokenizer=.")
        from compress.importers.conversion import convert

        return convert(self.model, self.tokenizer, self.name)

    def exported(self, fused: bool = True) -> "Exported":
        from compress.exporting.bundles import Exported, read_bundle

        if self.kind == "bundle":
            try:
                return read_bundle(Path(self.model))
            except BundleError as error:
                raise InputError(str(error)) from error
        if self.kind == "onnx":
            from compress.exporting.optimum import read_optimum

            return read_optimum(Path(self.model))
        checkpoint = self.checkpoint
        from compress.exporting.tracing import to_onnx

        return Exported(to_onnx(checkpoint.model, fused), checkpoint.interface)

    def predictor(self, threads: int | None = None) -> TextClassifier:
        if self.kind == "bundle":
            try:
                return edge_runtime.load(self.model, threads)
            except BundleError as error:
                raise InputError(str(error)) from error
        if self.kind == "torchscript":
            from compress.exporting.torchscript import load_torchscript

            return load_torchscript(Path(self.model), threads)
        return self.exported().predictor(threads) if self.kind == "onnx" else self.checkpoint.predictor()

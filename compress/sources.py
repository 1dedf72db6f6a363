"""Opening whatever is given as MODEL, in the form that a verb needs.

Imports are deferred, so that a bundle opens without torch.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import edge_runtime
from compress.errors import GENERAL_PATH, InputError
from compress.exporting.mobile_file import PhoneFile, is_phone_file
from compress.folders import CHECKPOINT_FILE, REPORT_FILE, stored_format
from compress.progress import Clock
from edge_runtime import BundleError, TextModel
from edge_runtime.bundle import TASKS
from edge_runtime.manifest import MANIFEST_FILE, read_manifest
from edge_runtime.model import Settings

if TYPE_CHECKING:
    from compress.data.examples import Examples
    from compress.exporting.bundles import Exported
    from compress.importers.hub import Location
    from compress.importers.modules import AnyModule
    from compress.model.checkpoint import Checkpoint
    from compress.tasks.interface import Interface
    from compress.tasks.task import Described

Model = Any
"""A path, a Hugging Face id, a transformers model, or the result of another verb."""
Kind = Literal["bundle", "checkpoint", "torchscript", "mobile", "onnx", "transformers", "live", "module"]
# Tasks that differ only in what is done with the graph's outputs.
_INTERCHANGEABLE = (
    {"text-classification", "zero-shot-classification"},
    {"regression", "reranking"},
    {"text2text-generation", "translation", "summarization"},
)


@dataclass
class Source:
    model: Model
    tokenizer: Any = None
    revision: str | None = None
    clock: Clock = field(default_factory=Clock)
    task: str | None = None
    """In place of the model's own."""
    prefix: str | None = None
    example_inputs: Any = None
    """With these, a PyTorch module is taken as it is."""

    def __post_init__(self) -> None:
        self.model = getattr(self.model, "path", self.model)

    @property
    def name(self) -> str:
        return str(self.model) if isinstance(self.model, str | Path) else type(self.model).__name__

    @cached_property
    def kind(self) -> Kind:
        if not isinstance(self.model, str | Path):
            return "live" if self.example_inputs is None else "module"
        if re.search(r"\.py:\w+$", str(self.model)):
            return "module"
        path = Path(self.model)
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

    @property
    def is_trainable(self) -> bool:
        return self.kind in ("checkpoint", "transformers", "live")

    @cached_property
    def location(self) -> "Location":
        from compress.importers.hub import locate

        return locate(self.name, self.revision, self.clock)

    @cached_property
    def checkpoint(self) -> "Checkpoint":
        if self.kind == "module" or (not self.is_trainable and self.described.task == "tensors"):
            raise InputError(
                f"{self.name} is none of the supported families, so it cannot be pruned or trained. {GENERAL_PATH}"
            )
        if not self.is_trainable:
            raise InputError(f"{self.name} is already exported ({self.kind}). Give the model that it was made from.")
        stored = self._load_checkpoint()
        return replace(stored, interface=self._adapted(stored.interface))

    def _load_checkpoint(self) -> "Checkpoint":
        if self.kind == "transformers":
            location = self.location
            from compress.importers.pretrained import load_pretrained

            return load_pretrained(location, self.task)
        if self.kind == "checkpoint":
            from compress.model.checkpoint import load_checkpoint

            return load_checkpoint(Path(self.model))
        return self._from_live()

    @cached_property
    def interface(self) -> "Interface":
        return (self.checkpoint if self.is_trainable else self._read).interface

    @property
    def described(self) -> "Described":
        """Its task, labels and settings. A bundle gives them without being loaded."""
        if self.kind != "bundle":
            return self.predictor() if self.kind in ("torchscript", "mobile") else self.interface
        with _bundle_errors():
            manifest = read_manifest(Path(self.model))
        return replace(manifest, task=self._task_for(manifest))

    def exported(self, fused: bool = True) -> "Exported":
        if not self.is_trainable:
            return self._read
        checkpoint = self.checkpoint
        from compress.exporting.tracing import to_onnx

        return to_onnx(checkpoint, fused)

    def predictor(self, threads: int | None = None) -> TextModel:
        if self.is_trainable:
            return self.checkpoint.predictor()
        if self.kind == "module":
            return self._module.predictor()
        if self.kind == "onnx":
            return self._read.predictor(threads)
        if self.kind == "mobile":
            model = PhoneFile(Path(self.model), threads).predictor()
            if self._task_for(model) != model.task:
                raise InputError(f"{self.name} is a phone file for {model.task}. For {self.task}, give its bundle.")
            return model
        if self.kind == "torchscript":
            from compress.exporting.torchscript import load_torchscript

            model = load_torchscript(Path(self.model), threads)
        else:
            with _bundle_errors():
                model = edge_runtime.load(self.model, threads)
        kind, settings, encoder = TASKS[self._task_for(model)], self._settings_for(model), model.encoder
        if settings != model.settings:
            encoder = kind.encoder_for(encoder.tokenizer.to_str(), encoder.max_length, settings)
        return kind(model.graph, encoder, model.labels, settings)

    @cached_property
    def _read(self) -> "Exported":
        from compress.exporting.bundles import read_bundle
        from compress.exporting.optimum import read_onnx

        if self.kind in ("torchscript", "mobile"):
            raise InputError(f"{self.name} is already exported ({self.kind}). Give the model that it was made from.")
        if self.kind == "module":
            return self._module.exported
        if self.kind == "onnx":
            return read_onnx(Path(self.model), self.task)
        with _bundle_errors():
            stored = read_bundle(Path(self.model))
        return replace(stored, interface=self._adapted(stored.interface))

    @property
    def examples(self) -> "Examples | None":
        """The example inputs that came with a module."""
        from compress.data.examples import Examples
        from compress.data.media import temporary_arrays

        return Examples([temporary_arrays(self._module.example)]) if self.kind == "module" else None

    @cached_property
    def _module(self) -> "AnyModule":
        from compress.importers.modules import AnyModule, from_factory

        is_live = self.example_inputs is not None and not isinstance(self.model, str | Path)
        return AnyModule(*((self.model, self.example_inputs) if is_live else from_factory(self.name)))

    def _from_live(self) -> "Checkpoint":
        if type(self.model).__module__.startswith("sentence_transformers"):
            with TemporaryDirectory() as folder:
                self.model.save(folder, create_model_card=False)
                return Source(folder, task=self.task).checkpoint
        if not hasattr(self.model, "config"):
            raise InputError(
                f"The model must be a path, an id or a transformers model, not a {self.name}. "
                "Any other module needs example_inputs=."
            )
        if self.tokenizer is None:
            raise InputError("A live model needs its tokenizer or processor too: pass tokenizer=.")
        from compress.importers.conversion import convert

        return convert(self.model, self.tokenizer, self.name, self.task)

    def _adapted(self, interface: "Interface") -> "Interface":
        task, settings = self._task_for(interface), self._settings_for(interface)
        is_same = (task, settings) == (interface.task, interface.settings)
        return interface if is_same else replace(interface, task=task, settings=settings)

    def _settings_for(self, stored: "Described") -> Settings:
        if self.prefix is None:
            return stored.settings
        if "prefix" not in stored.settings:
            raise InputError(f"--prefix is for models that write text, and {self.name} does {stored.task}.")
        return {**stored.settings, "prefix": self.prefix}

    def _task_for(self, stored: "Described") -> str:
        if self.task is None or self.task == stored.task:
            return stored.task
        if not any({self.task, stored.task} <= tasks for tasks in _INTERCHANGEABLE):
            raise InputError(f"{self.name} was made for {stored.task}. For {self.task}, start from the original model.")
        from compress.tasks import TASKS

        TASKS[self.task](stored).check(self.name)
        return self.task


@contextmanager
def _bundle_errors() -> Iterator[None]:
    try:
        yield
    except BundleError as error:
        raise InputError(str(error)) from error

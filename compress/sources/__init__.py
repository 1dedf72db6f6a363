"""Opening whatever is given as MODEL, in the form that a verb needs.

Imports are deferred, so that a bundle opens without torch.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import edge_runtime
from compress.errors import GENERAL_PATH, InputError
from compress.progress import Clock
from compress.shipping.mobile_file import PhoneFile
from compress.sources.kinds import Kind, Model, kind_of, unwrapped
from compress.sources.purpose import Purpose
from edge_runtime import BundleError, Predictor
from edge_runtime.manifest import read_manifest

if TYPE_CHECKING:
    from compress.data.examples import Examples
    from compress.exporting.bundles import Exported
    from compress.importers.hub import Location
    from compress.importers.modules import AnyModule
    from compress.importers.traced import Traced
    from compress.model.checkpoint import Checkpoint
    from compress.tasks.interface import Interface
    from compress.tasks.task import Described

__all__ = ["Model", "Source"]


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
    """With these, the model is a hand-written module."""
    labels: Sequence[str] | None = None
    template: str | None = None
    """Makes a caption of each label, for CLIP."""

    def __post_init__(self) -> None:
        self.model = unwrapped(self.model)

    @property
    def name(self) -> str:
        return str(self.model) if isinstance(self.model, str | Path) else type(self.model).__name__

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.model, self.example_inputs is not None)

    @property
    def is_trainable(self) -> bool:
        """Unless a task is named, a module is taken as it is by the verbs that can do that."""
        if self.kind == "module":
            return self.task not in (None, "tensors")
        return self.kind in ("checkpoint", "transformers", "live") and not self.is_traced

    @cached_property
    def is_traced(self) -> bool:
        """Whether it is a transformers model of none of our families."""
        if self.kind == "transformers":
            location = self.location
            from compress.importers.pretrained import is_imported

            return not is_imported(location)
        if self.kind == "live":
            from compress.sources import live

            return not live.is_imported(self.model)
        return False

    @cached_property
    def location(self) -> Location:
        from compress.importers.hub import locate

        return locate(self.name, self.revision, self.clock)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        if self.kind == "module":
            from compress.probing.importing import import_module

            imported = import_module(self._module, self.name, self.task, self.labels)
            return replace(imported, interface=self._purpose.interface(imported.interface))
        is_exported = not (self.is_trainable or self.is_traced)
        if is_exported and self.described.task == "tensors":
            raise InputError(
                f"{self.name} is none of the supported families, so it cannot be pruned or trained. {GENERAL_PATH}"
            )
        if is_exported:
            raise InputError(f"{self.name} is already exported ({self.kind}). Give the model that it was made from.")
        stored = self._load_checkpoint()
        return replace(stored, interface=self._purpose.interface(stored.interface))

    def _load_checkpoint(self) -> Checkpoint:
        if self.kind == "transformers":
            location = self.location
            from compress.importers.pretrained import load_pretrained

            return load_pretrained(location, self.task, (self.labels, self.template))
        if self.kind == "checkpoint":
            from compress.model.checkpoint import load_checkpoint

            return load_checkpoint(Path(self.model))
        from compress.sources.live import from_live

        return from_live(self.model, self.tokenizer, self.name, self.task, (self.labels, self.template))

    @cached_property
    def interface(self) -> Interface:
        if self.is_traced:
            return self._traced.interface
        return (self.checkpoint if self.is_trainable else self._read).interface

    @property
    def described(self) -> Described:
        """Its task, labels and settings. A bundle gives them without being loaded."""
        if self.kind != "bundle":
            return self.predictor() if self.kind in ("torchscript", "mobile") else self.interface
        with _bundle_errors():
            manifest = read_manifest(Path(self.model))
        return replace(manifest, task=self._purpose.task_for(manifest))

    def exported(self, fused: bool = True) -> Exported:
        if not self.is_trainable:
            return self._read
        checkpoint = self.checkpoint
        from compress.exporting.tracing import to_onnx

        return to_onnx(checkpoint, fused)

    def predictor(self, threads: int | None = None) -> Predictor:
        if self.is_trainable:
            return self.checkpoint.predictor()
        if self.is_traced:
            return self._traced.predictor()
        if self.kind == "module":
            return self._module.predictor()
        # A graph of tensors may draw random numbers, which this seeds.
        if self.kind == "onnx" or (self.kind == "bundle" and self.described.task == "tensors"):
            return self._read.predictor(threads)
        if self.kind == "mobile":
            model = PhoneFile(Path(self.model), threads).predictor()
            if self._purpose.task_for(model) != model.task:
                raise InputError(f"{self.name} is a phone file for {model.task}. For {self.task}, give its bundle.")
            return model
        if self.kind == "torchscript":
            from compress.shipping.torchscript import load_torchscript

            model = load_torchscript(Path(self.model), threads)
        else:
            with _bundle_errors():
                model = edge_runtime.load(self.model, threads)
        return self._purpose.predictor(model)

    @cached_property
    def _read(self) -> Exported:
        from compress.exporting.bundles import read_bundle
        from compress.shipping.optimum import read_onnx

        if self.kind in ("torchscript", "mobile"):
            raise InputError(f"{self.name} is already exported ({self.kind}). Give the model that it was made from.")
        if self.is_traced:
            return self._traced.exported
        if self.kind == "module":
            return self._module.exported
        if self.kind == "onnx":
            return read_onnx(Path(self.model), self.task)
        with _bundle_errors():
            stored = read_bundle(Path(self.model))
        return replace(stored, interface=self._purpose.interface(stored.interface))

    @property
    def examples(self) -> Examples | None:
        """The example inputs that came with a module."""
        from compress.data.examples import Examples
        from compress.data.media import temporary_arrays

        if self.is_traced and self.interface.task == "tensors":
            return Examples(list(map(temporary_arrays, self._traced.trials)))
        is_as_it_is = self.kind == "module" and not self.is_trainable
        return Examples([temporary_arrays(self._module.example)]) if is_as_it_is else None

    @cached_property
    def _module(self) -> AnyModule:
        from compress.importers.modules import AnyModule, from_factory

        if isinstance(self.model, str | Path):
            return AnyModule(*(*from_factory(self.name), self.tokenizer)[:3])
        return AnyModule(self.model, self.example_inputs, self.tokenizer)

    @cached_property
    def _traced(self) -> Traced:
        from compress.importers.pretrained import load_traced
        from compress.sources.live import traced_from_live

        if self.kind == "live":
            return traced_from_live(self.model, self.tokenizer, self.name, self.task)
        return load_traced(self.location, self.task)

    @property
    def _purpose(self) -> Purpose:
        return Purpose(self.name, self.task, self.prefix)


@contextmanager
def _bundle_errors() -> Iterator[None]:
    try:
        yield
    except BundleError as error:
        raise InputError(str(error)) from error

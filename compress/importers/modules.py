"""A PyTorch module or a Keras model, as it is. It can be exported, quantized, timed and checked."""

import runpy
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.foreign import for_quantizing, interface_for
from compress.exporting.torch_onnx import trace
from compress.model.recording import Batch
from compress.progress import libraries_silenced
from edge_runtime import Predictor
from edge_runtime.graph import Arrays


def from_factory(spec: str) -> tuple[Any, ...]:
    """Run `file.py:factory`, which returns a module, its example inputs and perhaps its tokenizer."""
    file, _, name = spec.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}.")
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        made = runpy.run_path(file)[name]()
    except Exception as error:  # the kinds are the user's own
        raise InputError(f"{spec} failed with {type(error).__name__}: {first_line(error)}.") from error
    finally:
        del sys.path[0]
    if not (isinstance(made, tuple) and len(made) in (2, 3)):
        raise InputError(f"{spec} must return a module and its example inputs.")
    return made


class AnyModule(nn.Module):
    """Its inputs are named as `forward`'s arguments are. Those that are not tensors stay as the example has them."""

    def __init__(self, module: nn.Module, example: Any, tokenizer: Any = None) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise InputError(f"A {type(module).__name__} is no nn.Module. For a Keras model, set KERAS_BACKEND=torch.")
        self.module, self.tokenizer = _for_inference(module), tokenizer
        given = _by_name(module, example)
        arguments = {name: torch.from_numpy(x) if isinstance(x, np.ndarray) else x for name, x in given.items()}
        self.example = {name: x.detach().cpu() for name, x in arguments.items() if isinstance(x, Tensor)}
        self.fixed = {name: x for name, x in arguments.items() if name not in self.example}
        self.interface = interface_for({name: x.numpy().dtype for name, x in self.example.items()})

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return list(self._call(dict(zip(self.example, inputs))).values())

    def run(self, inputs: Arrays) -> Arrays:
        with torch.no_grad(), _without_fast_path():
            outputs = self._call({name: torch.as_tensor(inputs[name]) for name in self.example})
        return {name: x.numpy() for name, x in outputs.items()}

    def layer_names(self) -> dict[nn.Module, str]:
        """Torch does not know of the layers that a Keras model keeps in lists."""
        inside: Any = self.module
        if _is_keras(inside):
            return {layer: layer.path or layer.name for layer in inside._flatten_layers()}
        return {layer: name for name, layer in inside.named_modules()}

    def predictor(self) -> Predictor:
        return self.interface.predictor(self)

    @cached_property
    def exported(self) -> Exported:
        """Every axis stays free that the module's own code allows to."""
        inputs = [x.clone() for x in self.example.values()]
        free = [dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in inputs]
        try:
            outputs = list(self.run({name: x.numpy() for name, x in self.example.items()}))
            with _without_fast_path():
                graph = trace(self, {"inputs": inputs}, outputs, False, {"inputs": free}, list(self.example))
        except Exception as error:  # the kinds are the module's own, and the exporter's
            reason = first_line(error.__cause__ or error)
            raise InputError(f"{type(self.module).__name__} cannot be exported with these inputs: {reason}.") from error
        with libraries_silenced():
            return Exported(for_quantizing(graph), self.interface)

    def _call(self, inputs: Batch) -> Batch:
        if names := _keras_inputs(self.module):
            listed = [inputs[name] for name in names]
            outputs = self.module(listed if len(names) > 1 else listed[0])
        else:
            outputs = self.module(**inputs, **self.fixed)
        if isinstance(outputs, Tensor):
            return {"output": outputs}
        named = outputs.items() if isinstance(outputs, Mapping) else ((f"output_{n}", x) for n, x in enumerate(outputs))
        return {f"{name}_out" if name in inputs else name: x for name, x in named if isinstance(x, Tensor)}


def _is_keras(module: nn.Module) -> bool:
    return any(kind.__module__.startswith("keras.") for kind in type(module).__mro__)


def _keras_inputs(module: nn.Module) -> list[str]:
    """Return the names of a Keras model's `Input`s. One that has its own `call` has none."""
    return [x.name for x in getattr(module, "inputs", None) or ()] if _is_keras(module) else []


def _for_inference(module: nn.Module) -> nn.Module:
    """The user's own stays as it was. Keras trains only when a call tells it to."""
    is_training = not _is_keras(module) and any(part.training for part in module.modules())
    is_ready = not is_training and all(x.is_cpu for x in module.parameters())
    return module if is_ready else deepcopy(module).cpu().eval()


def _by_name(module: nn.Module, example: Any) -> dict[str, Any]:
    if isinstance(example, Mapping):
        return dict(example)
    values = list(example) if isinstance(example, tuple | list) else [example]
    parameters = signature(module.call if _is_keras(module) else module.forward).parameters  # type: ignore[arg-type]
    names = _keras_inputs(module) or [name for name, x in parameters.items() if x.kind == x.POSITIONAL_OR_KEYWORD]
    if len(values) > len(names):
        raise InputError(f"There are {len(values)} example inputs, and forward names only {len(names)} arguments.")
    return dict(zip(names, values))


@contextmanager
def _without_fast_path() -> Iterator[None]:
    """Torch's fused attention has no ONNX form, and gives other outputs at padded tokens."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)

"""A PyTorch module that is none of our families. It can be exported, quantized, timed and checked as it is."""

import runpy
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.foreign import for_quantizing, interface_for
from compress.exporting.torch_onnx import trace
from compress.model.recording import Batch
from compress.progress import libraries_silenced
from edge_runtime import TextModel
from edge_runtime.graph import Arrays


def from_factory(spec: str) -> tuple[Any, Any]:
    """Run `file.py:factory`, which returns a module and its example inputs."""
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
    if not (isinstance(made, tuple) and len(made) == 2 and isinstance(made[0], nn.Module)):
        raise InputError(f"{spec} must return a module and its example inputs.")
    return made


class AnyModule(nn.Module):
    """Its inputs are named as `forward`'s arguments are. Those that are not tensors stay as the example has them."""

    def __init__(self, module: nn.Module, example: Any) -> None:
        super().__init__()
        is_ready = not any(part.training for part in module.modules()) and all(x.is_cpu for x in module.parameters())
        self.module = module if is_ready else deepcopy(module).cpu().eval()
        arguments = _by_name(module, example)
        self.example = {name: x.detach().cpu() for name, x in arguments.items() if isinstance(x, Tensor)}
        self.fixed = {name: x for name, x in arguments.items() if name not in self.example}
        self.interface = interface_for({name: x.numpy().dtype for name, x in self.example.items()})

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return list(self._call(dict(zip(self.example, inputs))).values())

    def run(self, inputs: Arrays) -> Arrays:
        with torch.no_grad(), _without_fast_path():
            outputs = self._call({name: torch.as_tensor(inputs[name]) for name in self.example})
        return {name: x.numpy() for name, x in outputs.items()}

    def predictor(self) -> TextModel:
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
        outputs = self.module(**inputs, **self.fixed)
        if isinstance(outputs, Tensor):
            return {"output": outputs}
        named = outputs.items() if isinstance(outputs, Mapping) else ((f"output_{n}", x) for n, x in enumerate(outputs))
        return {f"{name}_out" if name in inputs else name: x for name, x in named if isinstance(x, Tensor)}


def _by_name(module: nn.Module, example: Any) -> dict[str, Any]:
    if isinstance(example, Mapping):
        return dict(example)
    values = list(example) if isinstance(example, tuple | list) else [example]
    names = [
        name for name, x in signature(module.forward).parameters.items() if x.kind == Parameter.POSITIONAL_OR_KEYWORD
    ]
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

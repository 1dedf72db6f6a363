"""What an importer has to say about its family of models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from compress.errors import InputError
from compress.model.architecture import Activation, Architecture

_ACTIVATIONS: dict[str, Activation] = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}


@dataclass(frozen=True)
class Family:
    architecture: Callable[[Any], Architecture]
    """Reads the sizes and switches from a transformers configuration."""
    modules: Mapping[str, str]
    """Our modules' names to theirs. `{}` stands for the layer's number."""

    def weights(self, theirs: Mapping[str, Tensor], layers: int) -> dict[str, Tensor]:
        names = {our.format(n): their.format(n) for our, their in self.modules.items() for n in range(layers)}
        return {
            f"{our}.{kind}": theirs[f"{their}.{kind}"].to("cpu", copy=True)
            for our, their in names.items()
            for kind in ("weight", "bias")
            if f"{their}.{kind}" in theirs
        }


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise InputError(f"The activation '{name}' is not supported. These are: {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]

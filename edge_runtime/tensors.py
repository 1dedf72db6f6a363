"""Any other graph: named arrays in, named arrays out, with nothing before or after."""

import os
from collections.abc import Iterable, Mapping
from typing import Any
from zipfile import BadZipFile

import numpy as np

from edge_runtime.graph import Arrays
from edge_runtime.model import Predictor, Settings

Call = Mapping[str, Any] | str | os.PathLike[str]
"""One call's inputs, batch axis and all, or the path of an `.npz` file of them."""


class TensorModel(Predictor):
    task = "tensors"
    has_tokenizer = False

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> Any:
        return None

    def __call__(self, call: Call | Iterable[Call]) -> Any:
        if isinstance(call, Mapping | str | os.PathLike):
            return self.run(read_inputs(call, self.settings["inputs"]))
        return [self(item) for item in call]


def read_inputs(call: Call, types: Mapping[str, str]) -> Arrays:
    """Return the arrays that a graph takes, each of the type that it takes, unless that would change its meaning."""
    place = "The inputs" if isinstance(call, Mapping) else str(call)
    try:
        given = call if isinstance(call, Mapping) else dict(np.load(call))
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise ValueError(f"Cannot read {call} as an .npz file of arrays.") from error
    if lacking := types.keys() - given.keys():
        raise ValueError(f"{place}: '{min(lacking)}' is missing. The model takes {', '.join(types)}.")
    arrays = {name: np.asarray(given[name]) for name in types}
    if wrong := next((name for name, x in arrays.items() if not np.can_cast(x.dtype, types[name], "same_kind")), None):
        raise ValueError(f"{place}: '{wrong}' must be {types[wrong]}, not {arrays[wrong].dtype}.")
    return {name: x.astype(types[name], copy=False) for name, x in arrays.items()}

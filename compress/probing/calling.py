"""The ways in which a module might take its ids and its masks. The example's shapes narrow them down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from compress.errors import first_line
from compress.importers.modules import AnyModule
from compress.probing.misfit import Misfit, Reached
from edge_runtime.graph import Arrays

# `b` is the batch, `l` the length, `q` the length again, for the tokens that attend, and `x` and `y` are of size one.
_PADDING_AXES = ("bl", "lb", "bxl", "bxyl", "blx")
_SQUARE_AXES = ("ql", "xql", "xyql", "bql", "bxql")


class Argument(NamedTuple):
    role: Literal["ids", "padding", "square"]
    axes: str
    shown: float = 1
    """A mask's value where attention sees."""
    hidden: float = 0

    def value(self, ids: np.ndarray, real: np.ndarray) -> np.ndarray:
        if self.role == "ids":
            return laid_out(ids, "bl", self.axes)
        if self.axes == "b":
            return real.sum(1)
        seen, axes = real, "bl"
        if self.role == "square":
            earlier = np.tri(ids.shape[1], dtype=bool)
            seen, axes = (earlier & real[:, None], "bql") if "b" in self.axes else (earlier, "ql")
        return laid_out(np.where(seen, self.shown, self.hidden), axes, self.axes)


@dataclass(frozen=True)
class Calling:
    module: AnyModule
    arguments: dict[str, Argument]

    @property
    def ids(self) -> tuple[str, Argument]:
        return next(item for item in self.arguments.items() if item[1].role == "ids")

    @property
    def padding(self) -> tuple[str, Argument] | None:
        return next((item for item in self.arguments.items() if item[1].role == "padding"), None)

    @property
    def example_ids(self) -> np.ndarray:
        name, argument = self.ids
        return laid_out(self.module.example[name].numpy(), argument.axes, "bl")

    def inputs(self, ids: np.ndarray, real: np.ndarray | None = None) -> Arrays:
        """Return the module's own inputs for these rows."""
        real = np.ones(ids.shape, bool) if real is None else real
        types = self.module.interface.settings["inputs"]
        return {name: x.value(ids, real).astype(types[name], order="C") for name, x in self.arguments.items()}

    def __call__(self, ids: np.ndarray, real: np.ndarray | None = None) -> tuple[str, np.ndarray]:
        """Return the name and the value of its first output."""
        try:
            return next(iter(self.module.run(self.inputs(ids, real)).items()))
        except Exception as error:  # the kinds are the module's own
            raise Misfit(Reached.CALL, f"it fails on {len(ids)} rows of token ids ({first_line(error)})") from error

    def takes(self, ids: np.ndarray) -> bool:
        try:
            self(ids)
        except Misfit:
            return False
        return True


def callings(module: AnyModule) -> Iterator[Calling]:
    """Yield each reading of the example inputs, the likeliest first."""
    example = {name: x.numpy() for name, x in module.example.items()}
    ids = next((name for name, x in example.items() if x.ndim == 2 and x.dtype.kind in "iu"), None)
    if ids is None:
        raise Misfit(Reached.CALL, "none of its inputs is a matrix of token ids")
    others, is_read = [name for name in example if name != ids], False
    for axes in ("bl", "lb"):
        sizes = dict(zip(axes, example[ids].shape), x=1, y=1)
        for masks in product(*(_masks(example[name], sizes | {"q": sizes["l"]}) for name in others)):
            if sum(mask.role == "padding" for mask in masks) <= 1:
                is_read = True
                yield Calling(module, {ids: Argument("ids", axes)} | dict(zip(others, masks)))
    if not is_read:
        raise Misfit(Reached.CALL, f"beside '{ids}', it takes more than a padding mask and a causal mask")


def _masks(example: np.ndarray, sizes: dict[str, int]) -> Iterator[Argument]:
    def fitting(choices: tuple[str, ...]) -> list[str]:
        return [axes for axes in choices if example.shape == tuple(sizes[axis] for axis in axes)]

    values = [(1.0, 0.0), (0.0, 1.0), *[(0.0, -math.inf)] * (example.dtype.kind == "f")]
    # A row's first token is seldom padding.
    values.sort(key=lambda pair: pair[0] != example.flat[0])
    yield from (Argument("padding", axes, *pair) for axes in fitting(_PADDING_AXES) for pair in values)
    yield from (Argument("padding", axes) for axes in fitting(("b",)))
    for axes in fitting(_SQUARE_AXES):
        yield Argument("square", axes, float(example.flat[0]), float(example.flat[sizes["l"] - 1]))


def laid_out(x: np.ndarray, axes: str, wanted: str) -> np.ndarray:
    ordered = x.transpose([axes.index(axis) for axis in wanted if axis in axes])
    return np.expand_dims(ordered, [at for at, axis in enumerate(wanted) if axis not in axes])

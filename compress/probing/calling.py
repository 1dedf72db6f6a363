"""The ways in which a module might take its ids and its masks. The example's shapes narrow them down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from compress.errors import first_line
from compress.importers.modules import AnyModule
from compress.probing.misfit import Misfit, Reached
from edge_runtime.forward import by_rows, real_by_mask

# `b` is the batch, `l` the length, `q` the length again, for the tokens that attend, and `x` and `y` are of size one.
_PADDING_AXES = ("bl", "lb", "bxl", "bxyl", "blx")
_SQUARE_AXES = ("ql", "xql", "xyql", "bql", "bxql")


class Argument(NamedTuple):
    role: Literal["ids", "padding", "square"]
    axes: str
    shown: float = 1
    """A mask's value where attention sees."""
    hidden: float = 0
    of_source: bool = False
    """Whether it goes with the rows that an encoder reads for a decoder."""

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

    def real_tokens(self, mask: np.ndarray, length: int) -> np.ndarray:
        return real_by_mask(by_rows("mask", mask, self.axes), self.shown, length)


class Rows(NamedTuple):
    ids: np.ndarray
    real: np.ndarray

    @classmethod
    def whole(cls, ids: np.ndarray) -> Rows:
        return cls(ids, np.ones(ids.shape, bool))


@dataclass(frozen=True)
class Calling:
    """Calls a module on rows of ids. An encoder-decoder's other side reads the rows `beside` them."""

    module: AnyModule
    arguments: dict[str, Argument]
    of_source: bool = False
    beside: np.ndarray | None = None

    def with_role(self, role: str) -> list[tuple[str, Argument]]:
        return [(name, x) for name, x in self.arguments.items() if (x.role, x.of_source) == (role, self.of_source)]

    @property
    def example(self) -> Rows:
        """Its `real` knows only of a mask that the module is handed."""
        (name, argument), given = self.with_role("ids")[0], self.module.example
        ids = laid_out(given[name].numpy(), argument.axes, "bl")
        masks = (x.real_tokens(given[name].numpy(), ids.shape[1]) for name, x in self.with_role("padding"))
        return Rows(ids, next(masks, np.ones(ids.shape, bool)))

    def turned(self, beside: np.ndarray) -> Calling:
        return replace(self, of_source=not self.of_source, beside=beside)

    def sides(self, rows: Rows) -> dict[bool, Rows]:
        """By whether they are the source's."""
        if self.beside is None:
            return {self.of_source: rows}
        others = np.resize(self.beside, (len(rows.ids), self.beside.shape[1]))
        return {self.of_source: rows, not self.of_source: Rows.whole(others)}

    def __call__(self, rows: Rows) -> tuple[str, np.ndarray]:
        """Return the name and the value of its first output."""
        sides, types = self.sides(rows), self.module.interface.settings["inputs"]
        inputs = {
            name: x.value(*sides[x.of_source]).astype(types[name], order="C") for name, x in self.arguments.items()
        }
        try:
            return next(iter(self.module.run(inputs).items()))
        except Exception as error:  # the kinds are the module's own
            raise Misfit(Reached.CALL, f"it fails on other rows of token ids ({first_line(error)})") from error

    def takes(self, ids: np.ndarray) -> bool:
        try:
            self(Rows.whole(ids))
        except Misfit:
            return False
        return True


def callings(module: AnyModule) -> Iterator[Calling]:
    """Yield each reading of the example inputs, the likeliest first."""
    example = {name: x.numpy() for name, x in module.example.items()}
    matrices = [name for name, x in example.items() if x.ndim == 2 and x.dtype.kind in "iu"]
    if not matrices:
        raise Misfit(Reached.CALL, "none of its inputs is a matrix of token ids")
    target = next((name for name in matrices[1:] if example[name].max() > 1), None)
    ids = {matrices[0]: False} if target is None else {matrices[0]: True, target: False}
    others, is_read = [name for name in example if name not in ids], False
    for axes in ("bl", "lb"):
        arguments = {name: Argument("ids", axes, of_source=side) for name, side in ids.items()}
        sizes = {side: dict(zip(axes, example[name].shape), x=1, y=1) for name, side in ids.items()}
        choices = (
            [x._replace(of_source=side) for side in sizes for x in _masks(example[name], sizes[side])]
            for name in others
        )
        beside = None if target is None else laid_out(example[matrices[0]], axes, "bl")
        for masks in filter(_go_together, product(*choices)):
            is_read = True
            yield Calling(module, arguments | dict(zip(others, masks)), beside=beside)
    if not is_read:
        raise Misfit(Reached.CALL, "beside its ids, it takes more than masks for the padding and for later tokens")


def _go_together(masks: tuple[Argument, ...]) -> bool:
    """A source's mask may come twice, for the encoder and for the decoder."""
    paddings = [mask for mask in masks if mask.role == "padding"]
    return len({mask.shown for mask in paddings}) <= 1 and sum(not mask.of_source for mask in paddings) <= 1


def _masks(example: np.ndarray, sizes: dict[str, int]) -> Iterator[Argument]:
    def fitting(choices: tuple[str, ...]) -> list[str]:
        return [axes for axes in choices if example.shape == tuple(sizes[axis] for axis in axes.replace("q", "l"))]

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

"""Random rows of ids that a module takes."""

from bisect import bisect_left
from numbers import Integral
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from compress.probing.calling import Calling
from compress.probing.watching import watch, word_table
from edge_runtime.forward import Sequences

# Sinusoids have no end, and a table of thousands of them would outweigh a small model.
MOST_POSITIONS = 512
LENGTH, ROWS = 24, 7
_COMPARISONS = ("eq", "ne", "not_equal", "gt", "ge", "lt", "le")


class _Comparisons(TorchFunctionMode):
    """Notes the whole numbers that tensors are compared with."""

    def __init__(self) -> None:
        self.numbers: list[int] = []

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
        if function.__name__.strip("_") in _COMPARISONS:
            values = (x.item() if isinstance(x, Tensor) and x.numel() == 1 else x for x in arguments)
            self.numbers += [int(x) for x in values if isinstance(x, Integral)]
        return function(*arguments, **named or {})


class Probes:
    def __init__(self, calling: Calling, length: int) -> None:
        self.calling, self._random, example = calling, np.random.default_rng(length), calling.example.ids
        with _Comparisons() as compared:
            self.table = word_table(watch(calling, example[:1]), example[:1])
        words = np.arange(len(self.table))
        self.suspects = np.intersect1d(words, [0, *compared.numbers])
        """The ids that it may take for padding."""
        self._ordinary = np.setdiff1d(words, self.suspects)
        longer = range(example.shape[1] + 1, MOST_POSITIONS + 1)
        fails = longer and not calling.takes(self._rows(1, MOST_POSITIONS))
        more = bisect_left(longer, True, key=lambda n: not calling.takes(self._rows(1, n))) if fails else len(longer)
        self.longest = example.shape[1] + more
        self.length = length if calling.takes(self._rows(1, length)) else self.longest

    @property
    def sequences(self) -> Sequences:
        (name, ids), masks = self.calling.with_role("ids")[0], self.calling.with_role("padding")
        plain = Sequences(name, ids.axes, len(self.table), self.longest)
        return next((plain._replace(mask=name, mask_axes=x.axes, real=x.shown) for name, x in masks), plain)

    def short(self, rows: int = ROWS) -> np.ndarray:
        return self._rows(rows, self.length)

    def long(self) -> np.ndarray:
        return self._rows(1, self.longest)

    def _rows(self, rows: int, length: int) -> np.ndarray:
        return self._random.choice(self._ordinary, (rows, length))


def probes_for(calling: Calling) -> list[Probes]:
    """Return an encoder's before its decoder's. Their lengths differ, which tells whose a layer is."""
    if calling.beside is None:
        return [Probes(calling, LENGTH)]
    source = Probes(calling.turned(calling.example.ids), LENGTH)
    target = Probes(source.calling.turned(source.short()), source.length - 1)
    source.calling = target.calling.turned(target.short())
    return [source, target]

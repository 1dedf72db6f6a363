"""Calling a model as the hand-written module that it came from was called: by that module's names and conventions."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from edge_runtime.cache import Cache, Decoder
from edge_runtime.chances import log_softmax, softmax
from edge_runtime.graph import Arrays, Graph
from edge_runtime.text import Tokens

ENDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda x: x,
    "softmax": softmax,
    "log_softmax": log_softmax,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
}


class Sequences(NamedTuple):
    """How the module takes rows of ids. Axes are `b` for the batch, `l` for the length, and others of size one."""

    name: str
    axes: str
    vocabulary: int
    longest: int
    mask: str | None = None
    """The argument that tells where the padding is. With the one axis `b`, it holds each row's length."""
    mask_axes: str = ""
    real: float = 1
    """The mask's value at a token that is not padding."""
    padding_id: int | None = None
    """The token that the module itself takes for padding."""

    def read(self, inputs: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids, and which of them are real, each (batch, length). A mask that is left out hides nothing."""
        if self.name not in inputs:
            raise ValueError(f"The input '{self.name}' is missing.")
        ids = by_rows(self.name, inputs[self.name], self.axes)
        if self.mask is None or inputs.get(self.mask) is None:
            return ids, self.real_tokens(ids, None)
        return ids, self.real_tokens(ids, by_rows(self.mask, inputs[self.mask], self.mask_axes))

    def real_tokens(self, ids: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Both come with their rows first."""
        if ids.dtype.kind not in "iu" or not ids.size or ids.min() < 0 or ids.max() >= self.vocabulary:
            raise ValueError(f"'{self.name}' must hold token ids from 0 to {self.vocabulary - 1}.")
        real = ids != (-1 if self.padding_id is None else self.padding_id)
        if mask is not None:
            if (shown := real_by_mask(mask, self.real, ids.shape[1])).shape != ids.shape:
                raise ValueError(f"'{self.mask}' is not of the size of '{self.name}'.")
            real &= shown
        if not real[:, 0].all() or (real[:, 1:] > real[:, :-1]).any():
            raise ValueError(f"Each row of '{self.name}' must have its real tokens first, and any padding after them.")
        if real[:, self.longest :].any():
            raise ValueError(f"A row of '{self.name}' is longer than the {self.longest} tokens that the model takes.")
        return real


class Forward(NamedTuple):
    tokens: Sequences
    output: str
    output_axes: str
    """With `c` for the classes."""
    ending: str = "none"
    binary: bool = False
    """Whether the module has one logit where the graph has two classes."""
    source: Sequences | None = None
    """What an encoder reads. `tokens` is then what its decoder does."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {name: Sequences(**x) if isinstance(x, Mapping) else x for name, x in stored.items()}
        return cls(**fields)

    def stored(self) -> dict[str, Any]:
        return {name: x._asdict() if isinstance(x, Sequences) else x for name, x in self._asdict().items()}

    def run(self, graph: Graph, raw_output: str, inputs: Arrays) -> Arrays:
        ids, real = self.tokens.read(inputs)
        length, ids, real = ids.shape[1], ids[:, : self.tokens.longest], real[:, : self.tokens.longest]
        if isinstance(graph, Decoder):
            rows = zip(ids.tolist(), self._sources(inputs, len(ids)))
            caches = (Cache(graph, [row], graph.remember(source), exact=True) for row, source in rows)
            raw = np.stack([np.concatenate([*cache.read(0, ids.shape[1])]) for cache in caches])
        else:
            raw = graph.run({"input_ids": ids.astype(np.int64), "attention_mask": real.astype(np.int64)})[raw_output]
        if raw.ndim == 3 and raw.shape[1] < length:
            raw = np.pad(raw, [(0, 0), (0, length - raw.shape[1]), (0, 0)])
        return {self.output: self.finished(raw)}

    def _sources(self, inputs: Arrays, rows: int) -> list[list[Tokens]]:
        if self.source is None:
            return [[]] * rows
        sources = [ids[real].tolist() for ids, real in zip(*self.source.read(inputs))]
        if len(sources) != rows:
            raise ValueError(f"'{self.source.name}' and '{self.tokens.name}' must have the same number of rows.")
        return [[Tokens(ids, [0] * len(ids))] for ids in sources]

    def finished(self, raw: np.ndarray) -> np.ndarray:
        """From the graph's (batch, classes), or that for each token, to what the module returns."""
        raw = raw if self.source is None else raw[..., : self.tokens.vocabulary]
        x = ENDINGS[self.ending](np.diff(raw) if self.binary else raw)
        return np.einsum(f"{'blc' if raw.ndim == 3 else 'bc'}->{self.output_axes}", x)


def real_by_mask(mask: np.ndarray, real: float, length: int) -> np.ndarray:
    """A mask with one axis holds each row's length."""
    return np.arange(length) < mask[:, None] if mask.ndim == 1 else mask == real


def by_rows(name: str, given: Any, axes: str) -> np.ndarray:
    x = np.asarray(given)
    if x.ndim != len(axes):
        raise ValueError(f"'{name}' must have {len(axes)} axes, not {x.ndim}.")
    return np.einsum(f"{axes}->{'bl' if 'l' in axes else 'b'}", x)

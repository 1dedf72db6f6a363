"""Rows of text with their labels, and the part of them that is set aside to judge by."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compress.settings import Strict
from edge_runtime.text import Text


class Columns(Strict):
    """How to read a table. Columns that are left out are found by their usual names."""

    text_column: str | None = None
    pair_column: str | None = None
    label_column: str | None = None
    no_labels: bool = False
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Examples:
    texts: list[Text]
    labels: np.ndarray | None = None
    """Indices into the model's labels."""

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Sequence[int] | np.ndarray) -> "Examples":
        labels = None if self.labels is None else self.labels[np.asarray(indices, dtype=int)]
        return Examples([self.texts[index] for index in indices], labels)

    def sample(self, rows: int, seed: int = 0) -> "Examples":
        return self.take(np.random.default_rng(seed).permutation(len(self))[:rows])

    def distinct(self, excluding: Sequence[Text] = ()) -> "Examples":
        """Keep the first of each text, whatever its case and spacing, unless it is among `excluding`."""
        first = {_identity(text): index for index, text in reversed(list(enumerate(self.texts)))}
        for text in excluding:
            first.pop(_identity(text), None)
        return self.take(sorted(first.values()))

    def set_aside(self, rows: int, seed: int) -> "Examples":
        """Return this many rows, with each label in proportion."""
        order = np.random.default_rng(seed).permutation(len(self))
        if self.labels is not None:
            order = order[np.argsort(self.labels[order], kind="stable")]
        return self.take(np.sort(order[np.linspace(0, len(order) - 1, rows).astype(int)]))

    def digest(self) -> str:
        labels = None if self.labels is None else self.labels.tolist()
        return hashlib.sha256(json.dumps([self.texts, labels]).encode()).hexdigest()


def _identity(text: Text) -> tuple[str, ...]:
    return tuple(" ".join(part.casefold().split()) for part in ([text] if isinstance(text, str) else text))

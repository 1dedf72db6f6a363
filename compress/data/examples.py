"""Rows of text with their labels, and the part of them that is set aside to judge by."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import PositiveInt

from compress.settings import Names, Strict
from edge_runtime.text import Text

NO_LABEL = -100


class Columns(Strict):
    """How to read a table. Columns that are left out are found by their usual names."""

    text_column: str | None = None
    pair_column: str | None = None
    label_column: str | None = None
    no_labels: bool = False
    encoding: str = "utf-8"
    labels: Names | None = None
    """What zero-shot classification chooses from. By default, the labels in the data."""
    template: str | None = None
    """The hypothesis for zero-shot classification, with {} for the label."""
    num_beams: PositiveInt | None = None
    """To score or time a model that writes, in place of its own setting."""
    max_new_tokens: PositiveInt | None = None
    language: str | None = None
    """What is spoken in the recordings, such as `de`. By default it is detected."""
    translate: bool | None = None
    """Write speech down in English."""

    @property
    def decoding(self) -> dict[str, Any]:
        return self.model_dump(include={"num_beams", "max_new_tokens", "language", "translate"}, exclude_none=True)


@dataclass(frozen=True)
class Examples:
    texts: list[Text]
    labels: np.ndarray | None = None
    """One entry for each text, in the task's own form. For a classifier, an index into its labels."""
    places: np.ndarray | None = None
    """Each row's line or number in its file."""
    slices: np.ndarray | None = None
    """Each row's cell in the column that `check` reports by."""
    grouped: bool = False
    """Whether the pairs that share their first text belong together, as a query's passages do."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """What the model is called with beside the texts."""
    unlabelled: Sequence[Text] = ()
    """Further texts, which never judge and which only the teacher answers."""

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def units(self) -> list[list[int]]:
        """The rows that are scored together, and so are never parted."""
        if not self.grouped:
            return [[index] for index in range(len(self))]
        groups = defaultdict(list)
        for index, text in enumerate(self.texts):
            groups[_identity(text[0])].append(index)
        return list(groups.values())

    def take(self, indices: Sequence[int] | np.ndarray) -> Examples:
        at = np.asarray(indices, dtype=int)
        labels, places, slices = (None if x is None else x[at] for x in (self.labels, self.places, self.slices))
        return replace(self, texts=[self.texts[index] for index in at], labels=labels, places=places, slices=slices)

    def sample(self, rows: int, seed: int = 0) -> Examples:
        return self.take(np.random.default_rng(seed).permutation(len(self))[:rows])

    def distinct(self, excluding: Sequence[Text] = ()) -> Examples:
        """Keep the first of each text, whatever its case and spacing, unless it or its group is among `excluding`."""
        parts = 1 if self.grouped else 2
        excluded = {_identity(text)[:parts] for text in excluding}
        first = {_identity(text): index for index, text in reversed(list(enumerate(self.texts)))}
        kept = self.take(sorted(index for identity, index in first.items() if identity[:parts] not in excluded))
        return replace(kept, unlabelled=[text for text in self.unlabelled if _identity(text)[:parts] not in excluded])

    def with_unlabelled(self) -> Examples:
        """Return every text as a row. Labels stay only if they are classes."""
        if not self.unlabelled:
            return self
        classes = None
        if self.labels is not None and self.labels.ndim == 1 and self.labels.dtype.kind == "i":
            classes = np.pad(self.labels, (0, len(self.unlabelled)), constant_values=NO_LABEL)
        return Examples([*self.texts, *self.unlabelled], classes, grouped=self.grouped, options=self.options)

    def set_aside(self, units: int, seed: int) -> Examples:
        """Return this many units, with each label in proportion."""
        order = np.random.default_rng(seed).permutation(len(self.units))
        if self.labels is not None and self.labels.ndim == 1 and self.labels.dtype != object and not self.grouped:
            order = order[np.argsort(self.labels[order], kind="stable")]
        chosen = order[np.linspace(0, len(order) - 1, min(units, len(order))).astype(int)]
        return self.take(sorted(index for unit in chosen for index in self.units[unit]))

    def digest(self) -> str:
        labels = None if self.labels is None else self.labels.tolist()
        texts = list(map(content_of, [*self.texts, *self.unlabelled]))
        return hashlib.sha256(json.dumps([texts, labels, dict(self.options)]).encode()).hexdigest()


def content_of(text: Text) -> Text:
    """Return the text itself, or for a file its checksum."""
    return getattr(text, "identity", text)


def _identity(text: Text) -> tuple[str, ...]:
    text = content_of(text)
    return tuple(" ".join(part.casefold().split()) for part in ([text] if isinstance(text, str) else text))

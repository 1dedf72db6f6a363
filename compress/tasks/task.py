"""What a task has to say. The stages, the judge and the gate know tasks only through this."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from compress.choices import Metric, OutputKind
from compress.data.columns import (
    PAIR_NAMES,
    TEXT_NAMES,
    find_column,
    label_column,
    names,
    plain,
    text_columns,
    texts_in,
)
from compress.data.examples import Columns, Examples
from compress.data.ids import own_ids, read_ids, reads_ids
from compress.data.opening import read_table
from compress.data.samples import own_sentences
from compress.data.tables import Table
from compress.errors import InputError
from compress.progress import log
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from edge_runtime.model import Settings
from edge_runtime.text import Text

Outputs = dict[str, Any]
"""Arrays of what a model made of some examples: all that scoring needs, and none of their text."""
Choose = Callable[[np.ndarray], np.ndarray]
"""From logits to the index of one of them, along the last axis."""

ROWS_AT_ONCE = 1024
IMAGINED_LABEL_SETS = 8


class Described(Protocol):
    """An interface, a runtime model or a stored baseline."""

    @property
    def task(self) -> str: ...
    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def settings(self) -> Settings: ...


@dataclass(frozen=True)
class Variation:
    """How often augmentation does what, beyond swapping words."""

    spliced: float = 0.5
    echoed: float = 0.0
    """A pair's first text is made to quote its second, as a question quotes what answers it."""
    scrambled: float = 0.05
    """The share of words that become any other word."""
    length_power: float = 1.3
    """A row's chance of being drawn grows as this power of its length."""


class ClassCount(NamedTuple):
    right: int
    predicted: int
    true: int


class Task:
    name: ClassVar[str]
    head: ClassVar[str] = "SequenceClassification"
    """What follows `For` in the name of transformers' class."""
    kind: ClassVar[OutputKind]
    metrics: ClassVar[tuple[Metric, ...]]
    """The first is the usual one."""
    guards: ClassVar[tuple[Metric, ...]] = ()
    """Metrics that may hide a loss from the chosen one."""
    advisory: ClassVar[tuple[str, ...]] = ()
    """Those of `other_drops` that only hold a search back. They foretell a loss, where `check` measures one."""
    has_labels: ClassVar[bool] = True
    reads_files: ClassVar[bool] = False
    can_smooth: ClassVar[bool] = True
    """Whether a sample of inputs shows which channels are large, well enough to move their scale into the weights."""
    usual_rows: ClassVar[int | None] = None
    """How many to calibrate on or to time, for a task whose every row takes long and holds hundreds of tokens."""
    text_counts: ClassVar[tuple[int, ...]] = (1, 2)
    text_names: ClassVar[Collection[str]] = TEXT_NAMES
    label_names: ClassVar[Collection[str]] = ("label", "labels", "class", "category", "target", "sentiment", "intent")
    variation: ClassVar[Variation] = Variation()
    estimate_share: ClassVar[float] = 0.45
    """The estimated drop trusts the original wherever the two differ, but the original is noisy too. Until labels
    say otherwise, the true drop is taken to be this share of it. See docs/benchmarks.md."""

    def __init__(self, model: Described) -> None:
        self.labels, self.settings = list(model.labels), model.settings

    def check(self, model_name: str) -> None:
        """Refuse a model whose labels do not suit the task."""

    # Reading

    def read(self, data: Any, columns: Columns, split: str = "train", slice_column: str | None = None) -> Examples:
        chosen = [name for name in (columns.text_column, columns.pair_column, columns.label_column) if name]
        known = {
            *self.text_names,
            *self.label_names,
            *(name for pair in PAIR_NAMES for name in pair),
            *map(plain, chosen),
        }
        read = partial(self.table, columns=columns, split=split, is_known_column=lambda name: plain(name) in known)
        is_ids = reads_ids(self.settings)
        table = read_ids(data, self.settings, self.kind, columns.text_column, read) if is_ids else read(data)
        if not table.rows:
            raise InputError(f"{table.source} has no rows. It needs a column of texts, with one example in each row.")
        examples = self.examples(table, columns)
        if not any(map("".join, examples.texts)):
            raise InputError(f"{table.source}: every text is empty. Choose another column with --text-column.")
        places = np.array([number for number, _ in table.rows]) if examples.places is None else examples.places
        if (column := find_column(table, slice_column, (), "--slice")) is None:
            return replace(examples, places=places)
        by_place = {number: str(cell).strip() for number, cell in table.cells(column)}
        return replace(examples, places=places, slices=np.array([by_place[n] for n in places.tolist()], dtype=object))

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        return read_table(data, columns.encoding, split, is_known_column)

    def examples(self, table: Table, columns: Columns) -> Examples:
        texts = text_columns(table, columns, self.text_counts, self.text_names)
        column = label_column(table, columns, texts, self.label_names)
        self.announce(table, texts, [] if column is None else [column])
        return Examples(texts_in(table, texts), None if column is None else self.read_labels(table, column))

    def announce(self, table: Table, texts: Collection[int], labels: Collection[int]) -> None:
        described = f"labels in {names(table, labels)}" if labels else "no labels"
        log.info(
            f"{table.source}: {len(table.rows):,} rows for {self.name}, text in {names(table, texts)}, {described}"
        )

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        raise NotImplementedError

    def own_examples(self) -> Examples:
        return Examples(list(own_ids(self.settings) if reads_ids(self.settings) else own_sentences()))

    def inputs(self, examples: Examples) -> list[Text]:
        """Return what the model is called on, to train, calibrate or time it."""
        return examples.texts

    def to_time(self, examples: Examples, rows: int) -> list[Text]:
        return list(islice(cycle(self.inputs(examples.sample(rows))), rows))

    def call_options(self, examples: Examples) -> dict[str, Any]:
        """Return what the model is called with beside them."""
        return {}

    def classes_to_learn(self, examples: Examples) -> np.ndarray | None:
        """Return the output that is right for each of the inputs, where labels say so."""
        return None

    def is_own_label(self, examples: Examples) -> bool:
        """Whether the rows are scored by themselves, so that an original which memorised them is only a harder test."""
        return False

    # Scoring

    def observe(self, model: Any, examples: Examples, original: Outputs | None = None) -> Outputs:
        """Run the task's runtime model, on a part of the examples at a time. It is to be compared with `original`."""
        starts = range(0, len(examples), ROWS_AT_ONCE)
        parts = [self.outputs(model, examples.texts[start : start + ROWS_AT_ONCE], examples) for start in starts]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        rows = model.encoder.encode(texts)
        return {
            "logits": np.array(model.output("logits", rows)),
            "truncated": np.array([row.truncated for row in rows]),
        }

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        return self.metrics

    def metric(self, chosen: Metric | None, examples: Examples) -> Metric:
        possible = self.metrics_for(examples)
        if chosen is not None and chosen not in possible:
            raise InputError(f"The metric {chosen} does not suit {self.name} on this data. Use {', '.join(possible)}.")
        return chosen or possible[0]

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        """Score the outputs by the examples' labels."""
        raise NotImplementedError

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        """Return the model's own answers, in the form of labels."""
        raise NotImplementedError

    def by_class(self, outputs: Outputs, examples: Examples) -> dict[str, ClassCount]:
        return {}

    # Comparing with the original

    def in_the_order_of(self, labels: Sequence[str], outputs: Outputs) -> Outputs:
        """Return the outputs as a model with these labels would order them. Labels match by name."""
        if len(self.labels) < 2 or self.labels == list(labels):
            return outputs
        ours = [label.casefold() for label in self.labels]
        return outputs | {"logits": outputs["logits"][:, [ours.index(label.casefold()) for label in labels]]}

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        before, after = (self.as_labels(outputs, examples, likeliest) for outputs in (original, candidate))
        return Sheet((before == after).reshape(len(before), -1).all(1), sheets.mean)

    def changed(self, original: Outputs, candidate: Outputs, examples: Examples) -> np.ndarray:
        """Return the indices of the examples on which the two disagree."""
        sheet = self.agreement(original, candidate, examples)
        return sheet.examples[~sheet.rows]

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """Return the mean drop over sets of labels that are drawn from the original's own probabilities."""
        random, drops = np.random.default_rng(0), []
        for _ in range(IMAGINED_LABEL_SETS):
            labels = self.as_labels(original, examples, lambda x: (x + random.gumbel(size=x.shape)).argmax(-1))
            before, after = (
                self.sheet(metric, x, replace(examples, labels=labels)).score for x in (original, candidate)
            )
            drops.append(before - after)
        return float(np.mean(drops))

    def other_drops(
        self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples
    ) -> dict[str, float]:
        if examples.labels is None:
            return {name: self.estimated_drop(name, original, candidate, examples) for name in self.guards}
        scores = {name: [self.sheet(name, x, examples).score for x in (original, candidate)] for name in self.guards}
        return {name: before - after for name, (before, after) in scores.items()}

    def closeness(self, original: Outputs, candidate: Outputs, examples: Examples) -> dict[str, float]:
        """Return further figures for the report."""
        return {}


def likeliest(logits: np.ndarray) -> np.ndarray:
    return logits.argmax(-1)


def labels_of(examples: Examples) -> np.ndarray:
    assert examples.labels is not None, "only labelled examples have a score"
    return examples.labels

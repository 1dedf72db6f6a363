"""Multi-label classification: any number of labels for a text or a pair."""

import re
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.cells import LabelMatcher, as_structure
from compress.data.columns import plain, text_columns, texts_in
from compress.data.examples import Columns, Examples
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, ClassCount, Outputs, Task, labels_of

_SWITCHES = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False, "": False}


class MultiLabel(Task):
    name = "multi-label-classification"
    kind = "labels"
    metrics = ("micro-f1", "macro-f1")
    guards = ("macro-f1",)
    label_names = (*Task.label_names, "tags", "categories", "classes", "topics")

    def examples(self, table: Table, columns: Columns) -> Examples:
        present = [plain(name) for name in table.columns]
        if columns.no_labels or columns.label_column or not all(plain(label) in present for label in self.labels):
            return super().examples(table, columns)
        texts, switches = text_columns(table, columns, self.text_counts), [present.index(plain(x)) for x in self.labels]
        self.announce(table, texts, switches)
        labels = [[_switch(cells[index], table.place(number)) for index in switches] for number, cells in table.rows]
        return Examples(texts_in(table, texts), np.array(labels))

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        """A cell lists its labels, or has a zero or a one for each of the model's."""
        matcher = LabelMatcher(self.labels, table.class_names.get(table.columns[column]))
        rows = [(table.place(number), _listed(cell, matcher)) for number, cell in table.cells(column)]
        if all(len(items) == len(self.labels) and all(_key(item) in _SWITCHES for item in items) for _, items in rows):
            return np.array([[_switch(item, place) for item in items] for place, items in rows])
        labels = np.zeros((len(rows), len(self.labels)), dtype=bool)
        for row, (place, items) in zip(labels, rows):
            row[[matcher.index(item, place) for item in items]] = True
        return labels

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        counts = _counts(outputs, examples)
        return Sheet(counts, _macro_f1) if metric == "macro-f1" else Sheet(counts.sum(2), sheets.f1)

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return choose(np.stack([np.zeros_like(outputs["logits"]), outputs["logits"]], -1)).astype(bool)

    def by_class(self, outputs: Outputs, examples: Examples) -> dict[str, ClassCount]:
        return dict(zip(self.labels, map(ClassCount, *_counts(outputs, examples).sum(0).tolist())))


def _counts(outputs: Outputs, examples: Examples) -> np.ndarray:
    predicted, labels = outputs["logits"] > 0, labels_of(examples)
    return np.stack([predicted & labels, predicted, labels], 1)


def _macro_f1(rows: np.ndarray) -> float:
    right, predicted, true = rows.sum(0)
    return 200 * float((right[true > 0] / (predicted + true)[true > 0]).mean()) if true.any() else 100.0


def _listed(cell: Any, matcher: LabelMatcher) -> list[Any]:
    if isinstance(content := as_structure(cell), list):
        return content
    if is_blank(cell) or str(cell).strip() in matcher.labels:
        return [] if is_blank(cell) else [cell]
    items = [item for item in re.split(r"[,;|\n]", str(cell).strip("[] ")) if item.strip()]
    return [part for item in items for part in (item.split() if _is_several(item, matcher) else [item])]


def _is_several(item: str, matcher: LabelMatcher) -> bool:
    return matcher.find(item) is None and all(matcher.find(part) is not None for part in item.split())


def _key(cell: Any) -> str:
    return "" if is_blank(cell) else re.sub(r"[.,]0*$", "", str(cell).strip().casefold())


def _switch(cell: Any, place: str) -> bool:
    if _key(cell) not in _SWITCHES:
        raise InputError(f"{place}: a label's own column must hold 0 or 1, not '{str(cell)[:40]}'.")
    return _SWITCHES[_key(cell)]

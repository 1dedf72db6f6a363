"""Text classification: one label for a text or a pair. How its rows read, and how its answers are scored."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn import metrics

from compress.choices import Metric
from compress.data.columns import find_column, is_blank, names, plain, unexplained
from compress.data.examples import Columns, Examples
from compress.data.tables import Table, read_table
from compress.errors import InputError
from compress.progress import log
from edge_runtime.text import Text

TEXT_NAMES = {"text", "sentence", "review", "comment", "message", "content", "tweet", "input", "document", "utterance"}
PAIR_NAMES = {
    "sentence1": "sentence2",
    "text1": "text2",
    "texta": "textb",
    "question1": "question2",
    "premise": "hypothesis",
    "question": "sentence",
}
LABEL_NAMES = {"label", "labels", "class", "category", "target", "sentiment", "intent"}

# A calibrated model is never taken to be surer than it says.
TEMPERATURES = (1.0, 20.0)


def read(data: Any, columns: Columns, labels: Sequence[str]) -> Examples:
    chosen = {plain(name) for name in (columns.text_column, columns.pair_column, columns.label_column) if name}
    known = TEXT_NAMES | LABEL_NAMES | {*PAIR_NAMES, *PAIR_NAMES.values()} | chosen
    table = read_table(data, columns.encoding, lambda name: plain(name) in known)
    if not table.rows:
        raise InputError(f"{table.source} has no rows. It needs a column of texts, with one example in each row.")
    text_columns = _text_columns(table, columns)
    label_column = _label_column(table, columns, text_columns)
    described = "no labels" if label_column is None else f"labels in {names(table, [label_column])}"
    log.info(f"{table.source}: {len(table.rows):,} rows, text in {names(table, text_columns)}, {described}")
    texts = [_text(table, number, [cells[index] for index in text_columns]) for number, cells in table.rows]
    if not any(map("".join, texts)):
        raise InputError(f"{table.source}: every text is empty. Choose another column with --text-column.")
    class_names = getattr(getattr(data, "features", {}).get(table.columns[label_column or 0]), "names", None)
    return Examples(texts, None if label_column is None else _labels(table, label_column, labels, class_names))


def _text_columns(table: Table, columns: Columns) -> list[int]:
    present = [plain(name) for name in table.columns]
    pair = find_column(table, columns.pair_column, (), "--pair-column")
    if columns.text_column is None and pair is None:
        for first, second in PAIR_NAMES.items():
            if first in present and second in present:
                return [present.index(first), present.index(second)]
    text = find_column(table, columns.text_column, TEXT_NAMES, "--text-column")
    if text is None:
        raise InputError(
            f"{table.source}: none of the columns {names(table)} is known to hold the text. "
            "Name it with --text-column, or add a header row with a column 'text'."
        )
    return [text] if pair is None else [text, pair]


def _label_column(table: Table, columns: Columns, text_columns: list[int]) -> int | None:
    if columns.no_labels:
        return None
    found = find_column(table, columns.label_column, LABEL_NAMES, "--label-column")
    if found is None and (others := unexplained(table, text_columns)):
        raise InputError(
            f"{table.source}: the labels might be in {names(table, others)}. "
            "Name their column with --label-column, or add --no-labels."
        )
    return found


def _text(table: Table, number: int, cells: list[Any]) -> Text:
    if any(cell is None or isinstance(cell, list | tuple | dict) or cell != cell for cell in cells):
        raise InputError(f"{table.place(number)}: the text is missing, or is not a string.")
    first, *second = (str(cell).strip() for cell in cells)
    return (first, second[0]) if second else first


def _labels(table: Table, column: int, labels: Sequence[str], class_names: Sequence[str] | None) -> np.ndarray:
    """Match by name. Numbers count from zero, unless the model's own names are numbers."""
    by_name = {_label_key(name): index for index, name in enumerate(labels)} | {n: i for i, n in enumerate(labels)}
    if class_names and not all(re.fullmatch(r"LABEL_\d+", name) for name in labels):
        by_name |= {
            str(n): by_name[_label_key(name)] for n, name in enumerate(class_names) if _label_key(name) in by_name
        }
    elif not any(name.lstrip("-").isdigit() for name in by_name):
        by_name |= {str(index): index for index in range(len(labels))}
    indices = []
    for number, cells in table.rows:
        cell = cells[column]
        index = by_name.get(str(cell).strip(), by_name.get(_label_key(cell)))
        if index is None:
            problem = "the label is missing" if is_blank(cell) else f"the model has no label '{str(cell)[:40]}'"
            choices = ", ".join(f"{name} ({index})" for index, name in enumerate(labels[:20]))
            raise InputError(
                f"{table.place(number)}: {problem}. The model's labels are {choices}{', ...' * (len(labels) > 20)}. "
                "Correct it, choose another --label-column, or add --no-labels."
            )
        indices.append(index)
    return np.array(indices)


def _label_key(cell: Any) -> str:
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", str(cell).strip().casefold())


def score(metric: Metric, predicted: np.ndarray, labels: np.ndarray) -> float:
    """Return the metric in points, from 0 to 100."""
    if metric == "macro-f1":
        return 100 * float(metrics.f1_score(labels, predicted, labels=np.unique(labels), average="macro"))
    return 100 * float((metrics.matthews_corrcoef if metric == "mcc" else metrics.accuracy_score)(labels, predicted))


def beliefs(logits: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """Return the model's probabilities, at the temperature that best fits the labels if there are any."""
    if labels is None:
        return softmax(logits, axis=-1)
    rows = np.arange(len(labels))
    fit = minimize_scalar(lambda t: -log_softmax(logits / t, axis=-1)[rows, labels].mean(), bounds=TEMPERATURES)
    return softmax(logits / fit.x, axis=-1)

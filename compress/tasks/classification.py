"""Text classification: one label for a text or a pair."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy

from compress.choices import Metric
from compress.data.cells import LabelMatcher
from compress.data.examples import Examples
from compress.data.tables import Table
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, ClassCount, Outputs, Task, labels_of
from edge_runtime.chances import log_softmax, softmax

# A calibrated model is never taken to be surer than it says.
TEMPERATURES = (1.0, 20.0)


class Classification(Task):
    name = "text-classification"
    kind = "class"
    metrics = ("accuracy", "macro-f1", "mcc")
    guards = ("macro-f1",)
    estimate_share = 0.3

    def check(self, model_name: str) -> None:
        if len(self.labels) < 2:
            raise InputError(f"{model_name} has one output, so its task is regression or reranking.")

    def classes(self, examples: Examples) -> Sequence[str]:
        return self.labels

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return read_classes(table, column, self.labels)

    def classes_to_learn(self, examples: Examples) -> np.ndarray | None:
        return examples.labels

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        predicted, labels = outputs["logits"].argmax(1), labels_of(examples)
        if metric == "accuracy":
            return Sheet(predicted == labels, sheets.mean)
        return Sheet(np.stack([labels, predicted], 1), partial(_total, metric))

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return choose(outputs["logits"])

    def by_class(self, outputs: Outputs, examples: Examples) -> dict[str, ClassCount]:
        predicted, labels, classes = outputs["logits"].argmax(1), labels_of(examples), self.classes(examples)
        counts = (
            np.bincount(x, minlength=len(classes)).tolist() for x in (labels[predicted == labels], predicted, labels)
        )
        return dict(zip(classes, map(ClassCount, *counts)))

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        if metric != "accuracy":
            return super().estimated_drop(metric, original, candidate, examples)
        chances, rows = beliefs(original["logits"], examples.labels), np.arange(len(examples))
        before, after = (chances[rows, outputs["logits"].argmax(1)] for outputs in (original, candidate))
        return 100 * float((before - after).mean())


def read_classes(table: Table, column: int, labels: Sequence[str]) -> np.ndarray:
    matcher = LabelMatcher(labels, table.class_names.get(table.columns[column]))
    return np.array([matcher.index(cell, table.place(number)) for number, cell in table.cells(column)])


def beliefs(logits: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """Return the model's probabilities, at the temperature that best fits the labels if there are any."""
    if labels is None:
        return softmax(logits)
    rows = np.arange(len(labels))
    fit = scipy.optimize.minimize_scalar(lambda t: -log_softmax(logits / t)[rows, labels].mean(), bounds=TEMPERATURES)
    return softmax(logits / fit.x)


def _total(metric: Metric, rows: np.ndarray) -> float:
    from sklearn import metrics

    labels, predicted = rows.T
    if metric == "mcc":
        return 100 * float(metrics.matthews_corrcoef(labels, predicted))
    return 100 * float(metrics.f1_score(labels, predicted, labels=np.unique(labels), average="macro"))

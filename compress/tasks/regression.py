"""Regression: a number for a text or a pair."""

from typing import ClassVar

import numpy as np

from compress.choices import Metric
from compress.data.cells import as_numbers
from compress.data.examples import Examples
from compress.data.tables import Table
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, Outputs, Task, labels_of

NUMBER_NAMES: tuple[str, ...] = (
    "label",
    "labels",
    "score",
    "target",
    "rating",
    "value",
    "similarity",
    "similarityscore",
    "relevance",
)
# Two numbers agree if they are within this many of the original's standard deviations.
CLOSE = 0.2


class Regression(Task):
    name = "regression"
    kind = "value"
    metrics: ClassVar[tuple[Metric, ...]] = ("spearman", "pearson")
    label_names = NUMBER_NAMES

    def check(self, model_name: str) -> None:
        if len(self.labels) != 1:
            raise InputError(f"{model_name} has {len(self.labels)} outputs, and {self.name} takes a model with one.")

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return as_numbers(table, column)

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        return sheets.correlation(metric, outputs["logits"][:, 0], labels_of(examples))

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return outputs["logits"][:, 0]

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        return Sheet(
            np.abs(candidate["logits"] - original["logits"])[:, 0] <= CLOSE * original["logits"].std(), sheets.mean
        )

    def other_drops(
        self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples
    ) -> dict[str, float]:
        """A correlation is blind to every number being too large. This is what that costs, of the variance."""
        before, after = original["logits"], candidate["logits"]
        shift = (after.mean() - before.mean()) ** 2 + (after.std() - before.std()) ** 2
        return {"scale": 100 * float(shift / max(before.var(), 1e-12))}

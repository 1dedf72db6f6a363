"""Comparing a candidate's answers with the original's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compress.choices import Metric
from compress.data.examples import Examples
from compress.measure.intervals import interval, resampled_drops
from compress.results import ClassChange, Comparison
from compress.tasks import task_of
from compress.tasks.task import ClassCount, Outputs, Task, likeliest
from edge_runtime import Predictor

CLASS_ROWS = 5


@dataclass(frozen=True)
class Reference:
    """The original's outputs on the rows that judge."""

    task: Task
    examples: Examples
    outputs: Outputs
    metric: Metric

    @classmethod
    def of(cls, model: Predictor, examples: Examples, metric: Metric | None = None) -> Reference:
        task = task_of(model)
        metric = task.metric(metric, examples)
        return cls(task, examples, task.observe(model, examples), metric)

    def compare_model(self, model: Predictor) -> Comparison:
        return self.compare(self.task.observe(model, self.examples, self.outputs))

    def compare(self, outputs: Outputs) -> Comparison:
        task, examples, metric = self.task, self.examples, self.metric
        if not (is_finite(outputs) and is_finite(self.outputs)):
            return Comparison(
                metric=metric, examples=len(examples.units), finite=False, agreement=0, estimated_drop=100
            )
        pair = (self.outputs, outputs, examples)
        before, after = self._classes, task.by_class(outputs, self._truth)
        others = task.other_drops(metric, *pair)
        comparison = Comparison(
            metric=metric,
            examples=len(examples.units),
            finite=True,
            agreement=task.agreement(*pair).score,
            estimated_drop=task.estimated_drop(metric, *pair),
            collapsed=[name for name, b in before.items() if b.right >= CLASS_ROWS and after[name].right < b.right / 2],
            classes=[
                ClassChange(name=name, support=count.true, original_f1=_f1(count), f1=_f1(after[name]))
                for name, count in before.items()
                if count.true
            ],
            macro_f1_drop=others.pop("macro-f1", None),
            other_drops={name: drop for name, drop in others.items() if name != metric},
            closeness=task.closeness(*pair),
        )
        if examples.labels is not None:
            original, candidate = (task.sheet(metric, x, examples) for x in (self.outputs, outputs))
            drops = resampled_drops(original, candidate)
            comparison.original_score, comparison.score = original.score, candidate.score
            comparison.drop = original.lost(original.score, candidate.score)
            comparison.drop_error, comparison.interval = float(np.nanstd(drops)), interval(drops)
        return comparison

    @cached_property
    def _truth(self) -> Examples:
        """Without labels, classes are counted by the original's answers."""
        if self.examples.labels is not None or not self.task.labels:
            return self.examples
        return replace(self.examples, labels=self.task.as_labels(self.outputs, self.examples, likeliest))

    @cached_property
    def _classes(self) -> dict[str, ClassCount]:
        return self.task.by_class(self.outputs, self._truth)


def is_finite(outputs: Outputs) -> bool:
    return all(np.isfinite(array).all() for array in outputs.values())


def _f1(count: ClassCount) -> float:
    return 200 * count.right / (count.predicted + count.true)

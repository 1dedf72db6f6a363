"""Reranking: a score for a query and a passage, judged by the order that it puts each query's passages in."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from compress.choices import Metric
from compress.data.columns import find_column, text_columns, texts_in
from compress.data.examples import Columns, Examples
from compress.data.samples import own_passages
from compress.data.tables import Table
from compress.errors import InputError
from compress.progress import log
from compress.tasks import sheets
from compress.tasks.answering import read_answers
from compress.tasks.regression import NUMBER_NAMES, Regression
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, Outputs, Variation, labels_of

NDCG_DEPTH = 10
# What no correlation with the original would cost. With the default limit, it must stay above 0.98.
ORDER_POINTS = 100
RANKING_METRICS: tuple[Metric, ...] = ("ndcg", "mrr", "map")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)\s+(?![a-z])|(?<=[。！？])")


class Reranking(Regression):
    name = "reranking"
    metrics = (*RANKING_METRICS, *Regression.metrics)
    advisory = ("order",)
    text_counts = (2,)
    label_names = (*NUMBER_NAMES, "relevant", "rel", "isselected")
    variation = Variation(spliced=0.25, echoed=0.3, scrambled=0.02, length_power=0)

    def examples(self, table: Table, columns: Columns) -> Examples:
        answers = None if columns.label_column else find_column(table, None, ["answers"], "--label-column")
        examples = super().examples(table, columns) if answers is None else _by_sentence(table, columns, answers)
        if examples.labels is not None and not (examples.labels > 0).any() and np.ptp(examples.labels) == 0:
            raise InputError(
                f"{table.source}: no passage is relevant. Choose another --label-column, or add --no-labels."
            )
        grouped = replace(examples, grouped=True)
        return grouped if len(examples) >= 2 * len(grouped.units) else examples

    def own_examples(self) -> Examples:
        return Examples(list(own_passages(1)))

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        return self.metrics if examples.grouped else Regression.metrics

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        if metric not in RANKING_METRICS:
            return super().sheet(metric, outputs, examples)
        scores, gains = outputs["logits"][:, 0], labels_of(examples).clip(min=0)
        # Ties go against the relevant passage, so that a model that scores all alike gains nothing from their order.
        ranked = [gains[unit][np.lexsort((gains[unit], -scores[unit]))] for unit in examples.units]
        rows = np.array([(_quality(metric, gains), 1) if gains.any() else (0, 0) for gains in ranked], dtype=float)
        return Sheet(rows, _mean_of_answerable, _firsts(examples))

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        scores = super().as_labels(outputs, examples, choose)
        if not examples.grouped:
            return scores
        labels = np.zeros(len(scores))
        labels[[unit[choose(scores[unit])] for unit in examples.units]] = 1
        return labels

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        if not examples.grouped:
            return super().agreement(original, candidate, examples)
        same = [original["logits"][unit].argmax() == candidate["logits"][unit].argmax() for unit in examples.units]
        return Sheet(np.array(same), sheets.mean, _firsts(examples))

    def other_drops(
        self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples
    ) -> dict[str, float]:
        """Where one passage stands out, a crude model finds it too. The order of the rest foretells harder queries."""
        return {"order": ORDER_POINTS * (1 - self.closeness(original, candidate, examples)["rank correlation"])}

    def closeness(self, original: Outputs, candidate: Outputs, examples: Examples) -> dict[str, float]:
        return {"rank correlation": sheets.spearman(np.hstack([original["logits"], candidate["logits"]])) / 100}


def _by_sentence(table: Table, columns: Columns, answers: int) -> Examples:
    """Each sentence of a question's context is a passage, and is relevant if it holds an answer."""
    pairs = texts_in(table, text_columns(table, columns, [2]))
    rows = [
        (number, (pair[0], sentence), float(any(answer in sentence for answer in right)))
        for (number, _), pair, right in zip(table.rows, pairs, read_answers(table, answers))
        for sentence in filter(None, _SENTENCE_END.split(pair[1]))
    ]
    log.info(
        f"{table.source}: {len(pairs):,} questions, each against the sentences of its context: {len(rows):,} pairs"
    )
    labels = None if columns.no_labels else np.array([row[2] for row in rows])
    return Examples([row[1] for row in rows], labels, np.array([row[0] for row in rows]))


def _quality(metric: Metric, gains: np.ndarray) -> float:
    ranks = np.flatnonzero(gains) + 1
    if metric == "ndcg":
        discounts = 1 / np.log2(np.arange(min(len(gains), NDCG_DEPTH)) + 2)
        return float(gains[:NDCG_DEPTH] @ discounts / (np.sort(gains)[::-1][:NDCG_DEPTH] @ discounts))
    return float(1 / ranks[0] if metric == "mrr" else (np.arange(1, len(ranks) + 1) / ranks).mean())


def _mean_of_answerable(rows: np.ndarray) -> float:
    quality, answerable = rows.sum(0)
    return 100 * float(quality / answerable) if answerable else float("nan")


def _firsts(examples: Examples) -> np.ndarray:
    return np.array([unit[0] for unit in examples.units])

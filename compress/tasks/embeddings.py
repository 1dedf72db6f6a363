"""Embeddings: scored on pairs, by their similarity or by finding each first text's partner."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.cells import as_numbers
from compress.data.columns import names
from compress.data.examples import Columns, Examples
from compress.data.tables import Table
from compress.errors import InputError
from compress.progress import log
from compress.tasks import sheets
from compress.tasks.regression import NUMBER_NAMES
from compress.tasks.sheets import Sheet
from compress.tasks.task import Outputs, Task, labels_of
from edge_runtime.text import Text

NEIGHBOURS = 10
# Searches stay within this many rows, so that their time grows only as fast as the data.
POOL = 5000
# What a mean cosine of zero would cost. With the default limit, the cosine must stay above 0.9.
DIRECTION_POINTS = 20


class Embeddings(Task):
    """Its `vectors` are (rows, texts in a row, dimensions). Pairs with no score are matches, and are labelled 1."""

    name = "embeddings"
    head = ""
    kind = "vector"
    metrics = ("spearman", "pearson", "recall-at-1")
    has_labels = False
    label_names = NUMBER_NAMES

    def examples(self, table: Table, columns: Columns) -> Examples:
        examples = super().examples(table, columns)
        if isinstance(examples.texts[0], str) or examples.labels is not None or columns.no_labels:
            return examples
        log.info(f"{table.source}: with no score, each pair is taken to be a match")
        return replace(examples, labels=np.ones(len(examples)))

    def announce(self, table: Table, texts: Any, labels: Any) -> None:
        if labels and len(texts) == 1:
            raise InputError(
                f"{table.source} has labels in {names(table, labels)}, but the model gives embeddings, which are "
                "scored on pairs. Add --pair-column or --no-labels, or give a model that was fine-tuned to classify."
            )
        super().announce(table, texts, labels)

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return as_numbers(table, column)

    def inputs(self, examples: Examples) -> list[Text]:
        prompts = sorted({"", *self.settings["prompts"].values()})
        return [prompt + text for prompt, text in zip(cycle(prompts), _flat(examples.texts))]

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        rows = model.rows(_flat(texts))
        vectors = np.array(model.output(model.raw_output, rows)).reshape(len(texts), len(rows) // len(texts), -1)
        return {"vectors": vectors, "truncated": np.reshape([row.truncated for row in rows], vectors.shape[:2]).any(1)}

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        return self.metrics[2:] if examples.labels is not None and (examples.labels == 1).all() else self.metrics[:2]

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        first, second = _unit(outputs).transpose(1, 0, 2)
        if metric != "recall-at-1":
            return sheets.correlation(metric, (first * second).sum(1), labels_of(examples))
        found = np.concatenate([pool[(first[pool] @ second[pool].T).argmax(1)] for pool in _pools(len(first))])
        return Sheet(
            np.array([examples.texts[at][1] == text[1] for at, text in zip(found, examples.texts)]), sheets.mean
        )

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        """Whether a row's nearest neighbour is still the same text."""
        firsts = np.array([hash(_flat([text])[0]) for text in examples.texts])
        before, after = (firsts[_neighbours(_unit(outputs)[:, 0], 1)[:, 0]] for outputs in (original, candidate))
        return Sheet(before == after, sheets.mean)

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """How far the order of similarities has moved: of the pairs, or of each text with one of its neighbours."""
        before, after = _unit(original), _unit(candidate)
        if before.shape[1] == 1:
            near, rows = _neighbours(before[:, 0], NEIGHBOURS), np.arange(len(before))
            partners = near[rows, rows % near.shape[1]]
            before, after = (np.concatenate([x, x[partners]], 1) for x in (before, after))
        return 100 - sheets.correlation("spearman", before.prod(1).sum(1), after.prod(1).sum(1)).score

    def other_drops(
        self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples
    ) -> dict[str, float]:
        """New vectors must point the way the old ones do, and still score well against them."""
        drops = {"direction": DIRECTION_POINTS * (1 - _cosine(original, candidate))}
        if examples.labels is not None:
            mixed = {"vectors": np.stack([candidate["vectors"][:, 0], original["vectors"][:, 1]], 1)}
            before, after = (self.sheet(metric, outputs, examples).score for outputs in (original, mixed))
            drops[f"{metric} against the original's vectors"] = before - after
        return drops

    def closeness(self, original: Outputs, candidate: Outputs, examples: Examples) -> dict[str, float]:
        before, after = (_unit(outputs).reshape(-1, outputs["vectors"].shape[2]) for outputs in (original, candidate))
        old, new = _neighbours(before, NEIGHBOURS), _neighbours(after, NEIGHBOURS, among=before)
        overlap = (old[:, :, None] == new[:, None]).any(2).mean()
        return {"cosine": _cosine(original, candidate), "neighbour overlap": float(overlap)}


def _flat(texts: list[Text]) -> list[str]:
    return [part for text in texts for part in ([text] if isinstance(text, str) else text)]


def _unit(outputs: Outputs) -> np.ndarray:
    return outputs["vectors"] / np.linalg.norm(outputs["vectors"], axis=-1, keepdims=True).clip(min=1e-12)


def _cosine(original: Outputs, candidate: Outputs) -> float:
    return float((_unit(original) * _unit(candidate)).sum(-1).mean())


def _pools(rows: int) -> list[np.ndarray]:
    return np.array_split(np.arange(rows), -(-rows // POOL))


def _neighbours(vectors: np.ndarray, count: int, among: np.ndarray | None = None) -> np.ndarray:
    """Return the nearest other rows of each, in no order."""
    among, found = vectors if among is None else among, []
    for pool in _pools(len(vectors)):
        distances = -vectors[pool] @ among[pool].T
        np.fill_diagonal(distances, np.inf)
        found.append(pool[np.argpartition(distances, min(count, len(pool)) - 1)[:, :count]])
    return np.concatenate(found)

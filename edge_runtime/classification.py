"""Tasks that give each label a score for a text or a pair of texts."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

import numpy as np

from edge_runtime.model import Predictor, as_texts, likeliest
from edge_runtime.text import Text


class Answer(TypedDict):
    label: str
    score: float
    truncated: NotRequired[bool]


class TextClassifier(Predictor):
    task = "text-classification"

    def __call__(
        self,
        text: str | Iterable[Text],
        pair: str | Iterable[str] | None = None,
        *,
        top_k: int | None = None,
        threshold: float | None = None,
    ) -> Any:
        """Return an `Answer` for each input, or a list of its `top_k` likeliest, or of those above `threshold`."""
        rows = self.encoder.encode(as_texts(text, pair))
        scores = self.output("scores", rows)
        answers = [choose(self.labels, x, row.truncated, top_k, threshold) for x, row in zip(scores, rows)]
        return answers[0] if isinstance(text, str) else answers


class MultiLabelClassifier(TextClassifier):
    task = "multi-label-classification"


class Regressor(TextClassifier):
    task = "regression"


class Reranker(TextClassifier):
    task = "reranking"

    def rank(self, query: str, passages: Iterable[str], top_k: int | None = None) -> list[dict[str, Any]]:
        """Return each passage's `index` and `score`, the most relevant first."""
        answers = self([(query, passage) for passage in as_texts(passages, parts=[1])])  # type: ignore[misc]
        ranked = [{"index": index} | answer for index, answer in enumerate(answers)]
        return sorted(ranked, key=lambda answer: -answer["score"])[:top_k]


def choose(
    labels: list[str], scores: np.ndarray, truncated: bool, top_k: int | None, threshold: float | None
) -> Answer | list[Answer]:
    alone = top_k is None and threshold is None
    order = [scores.argmax()] if alone else likeliest(scores, len(scores) if top_k is None else top_k)
    kept = [index for index in order if threshold is None or scores[index] > threshold]
    answers = [Answer(label=labels[index], score=float(scores[index])) for index in kept]
    for answer in answers if truncated else ():
        answer["truncated"] = True
    return answers[0] if alone else answers

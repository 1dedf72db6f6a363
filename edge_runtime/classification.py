"""Text classification: one label for a text or a pair of texts."""

from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from edge_runtime.graph import Arrays, Graph
from edge_runtime.text import Text, TextEncoder, Tokens, pad, similar_lengths

# Enough to keep the matrix kernels busy, and few enough that activations stay in the cache.
BATCH_TOKENS = 256


class Answer(TypedDict):
    label: str
    score: float
    truncated: NotRequired[bool]


class TextClassifier:
    """Call it with a text, a pair or a list of either. It holds no state, so threads may share it."""

    task = "text-classification"

    def __init__(self, graph: Graph, encoder: TextEncoder, labels: Sequence[str]) -> None:
        self.graph = graph
        self.encoder = encoder
        self.labels = list(labels)

    def __call__(
        self, text: str | Iterable[Text], pair: str | Iterable[str] | None = None, *, top_k: int | None = None
    ) -> Any:
        """Return an `Answer` for each input, or with `top_k` a list of that many, the likeliest first."""
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        rows = self.encoder.encode(_as_texts(text, pair))
        answers = [self._answer(scores, row, top_k) for scores, row in zip(self.output("scores", rows), rows)]
        return answers[0] if isinstance(text, str) else answers

    def run(self, inputs: Arrays) -> Arrays:
        """Run the bare graph on token ids. It gives `logits` and `scores`."""
        return self.graph.run(inputs)

    def output(self, name: str, rows: Sequence[Tokens]) -> np.ndarray:
        """Return the `logits` or `scores` of any number of rows, as (rows, labels)."""
        result = np.empty((len(rows), len(self.labels)), dtype=np.float32)
        for group in similar_lengths(rows, BATCH_TOKENS):
            result[group] = self.graph.run(pad([rows[index] for index in group]))[name]
        return result

    def _answer(self, scores: np.ndarray, row: Tokens, top_k: int | None) -> Answer | list[Answer]:
        order = [scores.argmax()] if top_k is None else np.argsort(-scores, kind="stable")[:top_k]
        answers = [Answer(label=self.labels[index], score=float(scores[index])) for index in order]
        if row.truncated:
            for answer in answers:
                answer["truncated"] = True
        return answers[0] if top_k is None else answers


def _as_texts(text: Any, pair: Any) -> list[Text]:
    texts = _as_list(text)
    if pair is not None:
        pairs = _as_list(pair)
        if isinstance(text, str) != isinstance(pair, str) or len(texts) != len(pairs):
            raise ValueError("Give two strings, or two lists of the same length.")
        texts = list(zip(texts, pairs))
    for index, item in enumerate(texts):
        is_pair = isinstance(item, tuple | list) and len(item) == 2
        if not all(isinstance(part, str) for part in (item if is_pair else [item])):
            raise TypeError(f"Input {index} must be a string or a pair of strings, not {type(item).__name__}.")
    return texts


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]

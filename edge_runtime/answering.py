"""Extractive question answering: the span of a context, however long, that answers a question."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_runtime.chances import softmax
from edge_runtime.model import Predictor, Settings, as_texts, likeliest
from edge_runtime.text import Text, TextEncoder
from edge_runtime.windows import Document, WindowEncoder

# These are the defaults of transformers' pipeline.
WINDOW, OVERLAP, LONGEST_ANSWER = 384, 128, 15


class Extract(TypedDict):
    answer: str
    start: int
    end: int
    score: float
    truncated: NotRequired[bool]


class QuestionAnswerer(Predictor):
    task = "question-answering"
    encoder: WindowEncoder

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> TextEncoder:
        window = min(max_length, WINDOW)
        return WindowEncoder(tokenizer_json, window, min(window // 2, OVERLAP))

    def __call__(
        self,
        question: str | Iterable[Text],
        context: str | Iterable[str] | None = None,
        *,
        top_k: int | None = None,
        handle_impossible_answer: bool = False,
        max_answer_len: int = LONGEST_ANSWER,
    ) -> Any:
        """Return an `Extract` for each pair, or a list of its `top_k` likeliest.

        With `handle_impossible_answer`, the answer is empty where the model finds none. `max_answer_len` is in tokens.
        """
        if min(max_answer_len, 1 if top_k is None else top_k) < 1:
            raise ValueError("top_k and max_answer_len must be at least 1.")
        found = self.extracts(as_texts(question, context, parts=[2]), top_k or 1, max_answer_len)
        answers = []
        for extracts, nothing in found:
            ranked = sorted(
                extracts + [nothing] * (handle_impossible_answer or not extracts), key=lambda e: -e["score"]
            )
            answers.append(ranked[0] if top_k is None else ranked[:top_k])
        return answers[0] if isinstance(question, str) else answers

    def extracts(
        self, pairs: list[Text], top_k: int = 1, longest: int = LONGEST_ANSWER
    ) -> Iterator[tuple[list[Extract], Extract]]:
        """Yield each pair's likely answers, in no order, and the empty answer."""
        documents = [self.encoder.document(pair) for pair in pairs]
        outputs = iter(self.output("logits", [window for document in documents for window in document.windows]))
        for document in documents:
            # Several spans can give the same words, and their scores add up, so more than `top_k` are needed.
            extracts, nothing = _decode(document, islice(outputs, len(document.windows)), 2 * top_k + 10, longest)
            for extract in [*extracts, nothing] if document.windows[0].truncated else ():
                extract["truncated"] = True
            yield extracts, nothing


def _decode(
    document: Document, windows: Iterable[np.ndarray], count: int, longest: int
) -> tuple[list[Extract], Extract]:
    """windows: each (tokens, 2), the logits of being the answer's start and its end."""
    firsts, spans = document.words()
    extracts: dict[str, Extract] = {}
    nothing = Extract(answer="", start=0, end=0, score=1.0)
    for logits, held in zip(windows, document.covered):
        # The first token stands for "no answer".
        chances = softmax(np.concatenate([logits[:1], logits[document.lead : document.lead + len(held)]]).T)
        nothing["score"] = min(nothing["score"], float(chances[:, 0].prod()))
        if not held:
            continue
        reach = min(longest, len(held))
        ends = sliding_window_view(np.concatenate([chances[1, 1:], np.zeros(reach - 1, chances.dtype)]), reach)
        scores = (chances[0, 1:, None] * ends).ravel()
        for index in likeliest(scores, count).tolist():
            first, further = divmod(index, reach)
            if first + further < len(held):
                start = spans[bisect_right(firsts, held[first]) - 1][0]
                end = spans[bisect_right(firsts, held[first + further]) - 1][1]
                fresh = Extract(answer=document.text[start:end], start=start, end=end, score=0.0)
                extracts.setdefault(fresh["answer"].lower(), fresh)["score"] += float(scores[index])
    return list(extracts.values()), nothing

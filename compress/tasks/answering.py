"""Extractive question answering, scored as SQuAD is."""

import re
import string
from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.cells import as_structure, objects
from compress.data.examples import Examples
from compress.data.samples import own_passages
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, Outputs, Task, Variation, labels_of
from edge_runtime.text import Text
from edge_runtime.windows import UNSPACED

KEPT_ANSWERS = 8
_PUNCTUATION = str.maketrans("", "", string.punctuation + "。、，！？：；「」『』（）《》")
_WORD = re.compile(f"[{UNSPACED}]|[^\\s{UNSPACED}]+")


class Answering(Task):
    """Its outputs are the likeliest answers' `spans` and `logits`. The first of each row is the empty answer."""

    name = "question-answering"
    head = "QuestionAnswering"
    kind = "span"
    metrics = ("answer-f1", "exact-match")
    has_labels = False
    text_counts = (2,)
    label_names = ("answers", "answer", "answertext", "label")
    estimate_share = 0.3
    variation = Variation(spliced=0.15, echoed=0.5, scrambled=0.01, length_power=-1.0)

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return read_answers(table, column)

    def own_examples(self) -> Examples:
        return Examples(list(own_passages(4)))

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        spans, scores = np.zeros((len(texts), 1 + KEPT_ANSWERS, 2), int), np.zeros((len(texts), 1 + KEPT_ANSWERS))
        truncated = []
        for row, (extracts, nothing) in enumerate(model.extracts(texts)):
            for rank, found in enumerate([nothing, *sorted(extracts, key=lambda e: -e["score"])[:KEPT_ANSWERS]]):
                spans[row, rank], scores[row, rank] = (found["start"], found["end"]), found["score"]
            truncated.append("truncated" in nothing)
        return {"spans": spans, "logits": np.log(scores + 1e-30, dtype=np.float32), "truncated": np.array(truncated)}

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        """The model may find no answer only if some question has none, which is how such data is scored."""
        labels = labels_of(examples)
        chosen = outputs["logits"].argmax(1) if not all(labels) else np.ones(len(labels), int)
        match = _overlap if metric == "answer-f1" else tuple.__eq__
        answers = zip(_texts(outputs, examples, chosen), labels)
        return Sheet(
            np.array([max(match(_words(x), _words(y)) for y in right or [""]) for x, right in answers]), sheets.mean
        )

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return objects([(text,) if text else () for text in _texts(outputs, examples, choose(outputs["logits"]))])


def read_answers(table: Table, column: int) -> np.ndarray:
    """Return each row's right answers. An empty cell or list means that the context has none."""
    rows = []
    for number, cell in table.cells(column):
        content = as_structure(cell)
        listed = as_structure(content.get("text", [None])) if isinstance(content, dict) else content
        items = listed if isinstance(listed, list) else [] if is_blank(listed) else [listed]
        answers = [item.get("text") if isinstance(item, dict) else item for item in items]
        if None in answers:
            raise InputError(f"{table.place(number)}: an answer must be a text, or have the key 'text'.")
        rows.append(tuple(str(answer).strip() for answer in answers if str(answer).strip()))
    if not any(rows):
        raise InputError(f"{table.source}: every answer is empty. Choose another --label-column, or add --no-labels.")
    return objects(rows)


def _texts(outputs: Outputs, examples: Examples, chosen: np.ndarray) -> list[str]:
    spans = outputs["spans"][np.arange(len(chosen)), chosen].tolist()
    return [text[1][start:end] for text, (start, end) in zip(examples.texts, spans)]


@lru_cache(2**16)
def _words(answer: str) -> tuple[str, ...]:
    """SQuAD's normal form. In a script without spaces, each character is a word."""
    return tuple(_WORD.findall(re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(_PUNCTUATION))))


def _overlap(found: tuple[str, ...], right: tuple[str, ...]) -> float:
    shared = sum((Counter(found) & Counter(right)).values())
    return 2 * shared / (len(found) + len(right)) if found or right else 1.0

"""Classifying by labels that the model never learnt, by asking an NLI model which of them a text entails."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from edge_runtime.chances import softmax
from edge_runtime.classification import TextClassifier, choose
from edge_runtime.model import as_texts
from edge_runtime.text import Text

TEMPLATE = "This example is {}."


class ZeroShotClassifier(TextClassifier):
    task = "zero-shot-classification"

    def __call__(
        self,
        text: str | Iterable[Text],
        pair: str | Iterable[str] | None = None,
        *,
        labels: Sequence[str] | None = None,
        template: str = TEMPLATE,
        multi_label: bool = False,
        top_k: int | None = None,
        threshold: float | None = None,
    ) -> Any:
        """Answer as a classifier of `labels` would. Without them, pairs get the NLI model's own answer."""
        texts = as_texts(text, pair, parts=(1, 2) if labels is None else [1])
        if labels is None and not any(isinstance(item, str) for item in texts):
            answers = super().__call__(texts, top_k=top_k, threshold=threshold)
        else:
            statements = hypotheses(labels, template)
            answers = []
            for item in texts:
                rows = self.encoder.encode([(str(item), statement) for statement in statements])
                scores = self._scores(np.array(self.output("logits", rows)), multi_label)
                answers.append(choose(list(labels or ()), scores, any(r.truncated for r in rows), top_k, threshold))
        return answers[0] if isinstance(text, str) else answers

    def _scores(self, logits: np.ndarray, multi_label: bool) -> np.ndarray:
        entailed = entailment(self.labels) or 0
        if multi_label or len(logits) == 1:
            return softmax(logits[:, [-1 if entailed == 0 else 0, entailed]])[:, 1]
        return softmax(logits[:, entailed])


def entailment(labels: Sequence[str]) -> int | None:
    return next((index for index, label in enumerate(labels) if label.lower().startswith("entail")), None)


def hypotheses(labels: Sequence[str] | None, template: str) -> list[str]:
    if not labels or isinstance(labels, str):
        raise ValueError("Zero-shot classification needs a list of labels to choose from.")
    if "{}" not in template:
        raise ValueError(f"The template must have {{}} where the label goes, as in '{TEMPLATE}'")
    return [template.replace("{}", label) for label in labels]

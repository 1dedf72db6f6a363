"""Writing down what a file holds, which is scored by the errors in words or in characters."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from compress.choices import Metric
from compress.data.examples import Examples
from compress.data.tables import Table
from compress.tasks import sheets, text_metrics
from compress.tasks.files import OnFiles
from compress.tasks.generation import TextToText, read_references
from compress.tasks.sheets import Sheet
from compress.tasks.task import Outputs

REFERENCE_NAMES = ("text", "sentence", "transcript", "transcription", "translation", "target", "reference", "label")


class Transcripts(OnFiles):
    metrics: ClassVar[tuple[Metric, ...]] = ("wer", "cer")
    has_labels = False
    label_names: ClassVar[tuple[str, ...]] = REFERENCE_NAMES
    estimate_share = 1.0

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return read_references(table, column)

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        if examples.labels is None:
            return super().metrics_for(examples)
        return ("cer", "wer") if text_metrics.is_unspaced(examples.labels) else self.metrics

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        return Sheet(outputs[metric], sheets.share, lost=lambda before, after: after - before)


class DecodedTranscripts(Transcripts, TextToText):
    """By a model that writes them a token at a time."""

    rows_at_once = 64

    def observe_part(self, model: Any, examples: Examples, original: Outputs | None) -> Outputs:
        """References are seldom spelt as the model writes, so choices are compared along the original's own text."""
        outputs = super().observe_part(model, replace(examples, labels=None), original)
        if examples.labels is None:
            return outputs
        return outputs | errors(model(examples.texts, seed=0, **examples.options), examples.labels)


def errors(written: Iterable[str], references: Iterable[Sequence[str]]) -> Outputs:
    import jiwer

    pairs = [[" ".join(plain_words(x)) for x in (row[0], text)] for row, text in zip(references, written)]
    aligners: dict[str, Any] = {"wer": jiwer.process_words, "cer": jiwer.process_characters}
    return {metric: np.array([edits_in(align(*pair)) for pair in pairs]) for metric, align in aligners.items()}


def edits_in(aligned: Any) -> tuple[int, int]:
    """Return how many there are, and how long the reference is."""
    missed = aligned.substitutions + aligned.deletions
    return missed + aligned.insertions, missed + aligned.hits


def plain_words(text: str) -> list[str]:
    """Without case or punctuation. An apostrophe does not part a word."""
    letters = re.sub("['\u2019]", "", unicodedata.normalize("NFKC", text).casefold())
    return "".join(" " if unicodedata.category(x)[0] in "PS" else x for x in letters).split()

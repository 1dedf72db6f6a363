"""Fill-mask. Plain text is its own label: one word of each row is masked, and the model must restore it."""

import zlib
from functools import cache
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.examples import Columns, Examples
from compress.data.samples import own_sentences
from compress.data.tables import Table
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, Outputs, Task, labels_of
from compress.tasks.text_metrics import WORD
from edge_runtime import model as runtime
from edge_runtime.text import Text

KEPT_TOKENS = 16


class Filling(Task):
    """Words are kept as checksums, which are the same whatever ids a tokenizer gives them."""

    name = "fill-mask"
    head = "MaskedLM"
    kind = "class"
    metrics = ("accuracy",)
    has_labels = False
    text_counts = (1,)
    label_names = (*Task.label_names, "answer", "word")

    def examples(self, table: Table, columns: Columns) -> Examples:
        examples, mask = super().examples(table, columns), self.settings["mask"]
        lacking = [number for (number, _), text in zip(table.rows, examples.texts) if mask not in text]
        if not lacking:
            return examples
        if examples.labels is not None:
            raise InputError(
                f"{table.place(lacking[0])}: the row has a label but no {mask}. The model fills masks, and has no "
                "classification head. Give a fine-tuned model, or add --no-labels to use the text alone."
            )
        return self._masked([str(text).replace(mask, "") for text in examples.texts])

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return np.array([_checksum(str(cell)) for _, cell in table.cells(column)])

    def own_examples(self) -> Examples:
        return Examples(self._masked(own_sentences()).texts)

    def _masked(self, texts: list[str]) -> Examples:
        masked: list[Text] = []
        labels = []
        for text in texts:
            words = [word.span() for word in WORD.finditer(text)] or [(0, len(text))]
            start, end = words[_checksum(text) % len(words)]
            masked.append(text[:start] + self.settings["mask"] + text[end:])
            labels.append(_checksum(text[start:end]))
        return Examples(masked, np.array(labels))

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        rows = [model.encoder.masks(text)[0] for text in texts]
        word = cache(lambda token: _checksum(model.encoder.tokenizer.decode([token], False)))
        words, logits = np.zeros((len(rows), KEPT_TOKENS), int), np.zeros((len(rows), KEPT_TOKENS), np.float32)
        for index, every in model.each_output("logits", rows):
            best = runtime.likeliest(every, KEPT_TOKENS)
            words[index], logits[index] = list(map(word, best.tolist())), every[best]
        return {"words": words, "logits": logits, "truncated": np.array([row.truncated for row in rows])}

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        return Sheet(outputs["words"][:, 0] == labels_of(examples), sheets.mean)

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return outputs["words"][np.arange(len(examples)), choose(outputs["logits"])]


def _checksum(word: str) -> int:
    return zlib.crc32(word.strip().casefold().encode(errors="replace"))

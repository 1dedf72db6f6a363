"""Zero-shot classification: an NLI model chooses among labels that come with the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from compress.data.columns import find_column, label_column, text_columns, texts_in
from compress.data.examples import Columns, Examples
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from compress.tasks.classification import Classification, read_classes
from compress.tasks.task import Outputs
from edge_runtime.text import Text
from edge_runtime.zero_shot import TEMPLATE, entailment, hypotheses

MOST_LABELS = 1000
OWN_LABELS = ("praise", "a complaint", "news")


class ZeroShot(Classification):
    name = "zero-shot-classification"

    def check(self, model_name: str) -> None:
        if entailment(self.labels) is None:
            raise InputError(f"{model_name} has no label 'entailment', so it cannot do {self.name}. Give an NLI model.")

    def classes(self, examples: Examples) -> Sequence[str]:
        return examples.options["labels"]

    def examples(self, table: Table, columns: Columns) -> Examples:
        texts = text_columns(table, columns, [1])
        column = label_column(table, columns, texts, self.label_names)
        classes = list(
            columns.labels
            or _classes_in(table, find_column(table, columns.label_column, self.label_names, "--label-column"))
        )
        if not 2 <= len(classes) <= MOST_LABELS:
            raise InputError(f"{self.name} needs 2 to {MOST_LABELS} labels in words. List them: --labels sport,science")
        options = {"labels": classes, "template": columns.template or TEMPLATE}
        try:
            hypotheses(classes, columns.template or TEMPLATE)
        except ValueError as error:
            raise InputError(str(error)) from error
        self.announce(table, texts, [] if column is None else [column])
        labels = None if column is None else read_classes(table, column, classes)
        return Examples(texts_in(table, texts), labels, options=options)

    def own_examples(self) -> Examples:
        return replace(super().own_examples(), options={"labels": OWN_LABELS, "template": TEMPLATE})

    def inputs(self, examples: Examples) -> list[Text]:
        return _pairs(examples.texts, examples)

    def classes_to_learn(self, examples: Examples) -> None:
        return None

    def in_the_order_of(self, labels: Sequence[str], outputs: Outputs) -> Outputs:
        """These outputs are for the data's labels, and not the model's."""
        return outputs

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        pairs = super().outputs(model, _pairs(texts, examples), examples)
        logits, truncated = pairs["logits"][:, entailment(self.labels)], pairs["truncated"]
        return {"logits": logits.reshape(len(texts), -1), "truncated": truncated.reshape(len(texts), -1).any(1)}


def _pairs(texts: list[Text], examples: Examples) -> list[Text]:
    statements = hypotheses(**examples.options)
    return [(str(text), statement) for text in texts for statement in statements]


def _classes_in(table: Table, column: int | None) -> list[str]:
    if column is None:
        return []
    cells = table.class_names.get(table.columns[column]) or [cell for _, cell in table.cells(column)]
    spellings = {str(cell).strip().casefold(): str(cell).strip() for cell in reversed(cells) if not is_blank(cell)}
    return sorted(name for name in spellings.values() if any(map(str.isalpha, name)))

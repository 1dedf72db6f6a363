"""Tasks that write text. What they write is scored against references, and how they choose it against the original."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from compress.choices import Metric
from compress.data.aligned import read_running_text
from compress.data.cells import as_text, objects
from compress.data.columns import TEXT_NAMES, label_column, plain, text_columns, texts_in
from compress.data.examples import Columns, Examples
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from compress.tasks import sheets, text_metrics
from compress.tasks.sheets import Sheet
from compress.tasks.task import ROWS_AT_ONCE, Outputs, Task, Variation
from compress.tasks.token_choices import choices_along, part_of, paths_of, vocabulary_digest
from edge_runtime.generation import Generator

SOURCE_NAMES = {"source", "src", "sourcetext", "prompt", "article", "inputs", "inputtext", "instruction", "question"}
# Without references, models are compared along the start of what the original writes greedily.
COMPARED_TOKENS = 64
# References that are this much shorter than their sources are summaries.
SUMMARY_SHARE = 0.5


class TextToText(Task):
    """A row's labels are its references. Its `path` is the tokens along which two models' choices are compared."""

    name = "text2text-generation"
    head = "Seq2SeqLM"
    kind = "tokens"
    metrics: ClassVar[tuple[Metric, ...]] = ("bleu", "chrf", "rouge-l", "rouge-1", "rouge-2", "perplexity")
    has_labels = False
    text_counts = (1,)
    text_names = TEXT_NAMES | SOURCE_NAMES
    label_names: ClassVar[tuple[str, ...]] = (
        *("target", "targets", "tgt", "targettext", "reference", "references", "label", "labels", "output", "answer"),
        *("translation", "summary", "summaries", "highlights", "completion", "response"),
    )
    variation = Variation(spliced=0.4, scrambled=0.01, length_power=1)
    estimate_share = 0.6
    start_options: ClassVar[tuple[str, ...]] = ()
    """Those of a call's options that say how its input is read, and not how the answer is decoded."""
    rows_at_once: ClassVar[int] = ROWS_AT_ONCE

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        return read_running_text(data, columns.encoding) or super().table(data, columns, split, is_known_column)

    def examples(self, table: Table, columns: Columns) -> Examples:
        texts = text_columns(table, columns, self.text_counts, self.text_names)
        column = label_column(table, columns, texts, self.label_names)
        self.announce(table, texts, [] if column is None else [column])
        if foreign := columns.decoding.keys() - {"num_beams", "max_new_tokens", *self.start_options}:
            raise InputError(f"--{min(foreign)} is for speech, and the model does {self.name}.")
        labels = None if column is None else self.read_labels(table, column)
        return Examples(texts_in(table, texts), labels, options=columns.decoding)

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        return read_references(table, column)

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        if examples.labels is None:
            return ("next-token-agreement", *self.metrics)
        are_short = sum(len(x[0]) for x in examples.labels) < SUMMARY_SHARE * sum(map(len, examples.texts))
        return Summarization.metrics if are_short and self.name == TextToText.name else self.metrics

    def call_options(self, examples: Examples) -> dict[str, Any]:
        return {"seed": 0, "max_new_tokens": COMPARED_TOKENS, **examples.options}

    def observe(self, model: Generator, examples: Examples, original: Outputs | None = None) -> Outputs:
        vocabulary, parts = vocabulary_digest(model), []
        if original is not None and not np.array_equal(original["vocabulary"], vocabulary):
            raise InputError(
                "The two models have other vocabularies, so their choices do not compare. Use eval on each."
            )
        for start in range(0, len(examples), self.rows_at_once):
            rows = range(len(examples))[start : start + self.rows_at_once]
            parts.append(self.observe_part(model, examples.take(rows), original and part_of(original, rows)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | {"vocabulary": vocabulary}

    def observe_part(self, model: Generator, examples: Examples, original: Outputs | None) -> Outputs:
        reading = {name: value for name, value in examples.options.items() if name in self.start_options}
        decoding = {name: value for name, value in examples.options.items() if name not in reading}
        starts, outputs = [model.start(str(text), **reading) for text in examples.texts], {}
        if examples.labels is None and original is not None:
            paths = paths_of(original, examples.texts)
        elif examples.labels is None:
            most = decoding.get("max_new_tokens", COMPARED_TOKENS)
            greedy = model.controls(max_new_tokens=most, num_beams=1, do_sample=False)
            paths = [text.ids for text in model.write(starts, greedy)]
        elif self.is_own_label(examples):
            starts, paths = [s._replace(ids=s.ids[:1]) for s in starts], [s.ids[1:] for s in starts]
        else:
            paths = [self._reference_ids(model, references[0]) for references in examples.labels]
            outputs = text_metrics.statistics(model.write(starts, model.controls(seed=0, **decoding)), examples.labels)
        outputs["truncated"] = np.array([start.truncated for start in starts])
        return outputs | choices_along(model, starts, paths, examples.texts, original)

    def _reference_ids(self, model: Generator, reference: str) -> list[int]:
        return model.encoder.tokenizer.encode(reference, add_special_tokens=model.has_source).ids

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        if metric == "perplexity":
            return Sheet(np.stack([outputs["surprise"], outputs["lengths"]], 1), _perplexity, lost=sheets.per_cent_more)
        return text_metrics.sheet(metric, outputs)

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        rows = np.repeat(np.arange(len(examples)), original["lengths"])
        same = np.bincount(rows, candidate["rank"] == 0, len(examples))
        return Sheet(np.stack([same, original["lengths"]], 1), sheets.share)

    def changed(self, original: Outputs, candidate: Outputs, examples: Examples) -> np.ndarray:
        same, lengths = self.agreement(original, candidate, examples).rows.T
        return np.flatnonzero(same < lengths)

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """For perplexity, by the divergence. Otherwise, the chance that is lost where another token is chosen."""
        if not original["lengths"].any():
            return 0.0
        chances = np.exp(original["log_chances"])
        if metric == "perplexity":
            return 100 * float(np.expm1((chances * (original["log_chances"] - candidate["log_chances"])).sum(1).mean()))
        chances[:, -1] = 0
        return 100 * float((chances[:, 0] - chances[np.arange(len(chances)), candidate["rank"]]).mean())


class Translation(TextToText):
    name = "translation"


class Summarization(TextToText):
    name = "summarization"
    metrics = ("rouge-l", "rouge-1", "rouge-2", "bleu", "chrf", "perplexity")


class Continuation(TextToText):
    """Running text is its own label: its references are empty, and its perplexity is scored."""

    name = "text-generation"
    head = "CausalLM"
    metrics = ("perplexity", "bleu", "chrf", "rouge-l", "rouge-1", "rouge-2")
    # The estimate sees only the likeliest few tokens, and much of a loss in perplexity is among the rest.
    estimate_share = 2.0

    def examples(self, table: Table, columns: Columns) -> Examples:
        examples = super().examples(table, columns)
        (column,) = text_columns(table, columns, self.text_counts, self.text_names)
        if examples.labels is not None or columns.no_labels or plain(table.columns[column]) in SOURCE_NAMES:
            return examples
        return replace(examples, labels=objects([()] * len(examples)))

    def is_own_label(self, examples: Examples) -> bool:
        return examples.labels is not None and not any(examples.labels)

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        return ("perplexity",) if self.is_own_label(examples) else super().metrics_for(examples)


def read_references(table: Table, column: int) -> np.ndarray:
    references = []
    for number, cell in table.cells(column):
        cells = [x for x in (cell if isinstance(cell, list | tuple | np.ndarray) else [cell]) if not is_blank(x)]
        if not cells:
            raise InputError(f"{table.place(number)}: the reference is empty. Remove the row, or add --no-labels.")
        references.append(tuple(as_text(x, table.place(number)) for x in cells))
    return objects(references)


def _perplexity(rows: np.ndarray) -> float:
    surprise, tokens = rows.sum(0)
    return float(np.exp(surprise / max(tokens, 1)))

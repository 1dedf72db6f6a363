"""Token classification. Sentences are joined into raw text, since that is what an app sends."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.cells import LabelMatcher, as_structure, as_text, objects
from compress.data.columns import TEXT_NAMES, find_column, label_column, plain, text_columns
from compress.data.conll import CONLL_ROWS
from compress.data.examples import Columns, Examples
from compress.data.opening import read_table
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, ClassCount, Outputs, Task, Variation, labels_of, likeliest
from edge_runtime.tagging import OUTSIDE, group, split_tag
from edge_runtime.text import Text

Entities = tuple[tuple[str, int, int], ...]
"""Each one's kind, and its characters."""

WORDS_NAMES = ("tokens", "words", "token", "word")
SENTENCE_NAMES = ("sentenceid", "sentence", "sentenceno", "sentid")


class Tagging(Task):
    """Its outputs have each word's `spans` and `logits`, and how many `words` each row has."""

    name = "token-classification"
    head = "TokenClassification"
    kind = "tags"
    metrics = ("entity-f1", "file-entity-f1")
    guards = ("file-entity-f1",)
    variation = Variation(spliced=0.4, scrambled=0.03, length_power=0)
    label_names = ("tags", "nertags", "ner", "labels", "label", "tag")

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        def is_tag(field: str) -> bool:
            return bool(re.fullmatch(r"O|[BIESLU]-\S+", field.upper())) or field in self.labels

        return read_table(
            data, columns.encoding, split, lambda x: is_known_column(x) or plain(x) in WORDS_NAMES, is_tag
        )

    def examples(self, table: Table, columns: Columns) -> Examples:
        words = find_column(table, columns.text_column, WORDS_NAMES, "--text-column")
        words = text_columns(table, columns, [1])[0] if words is None else words
        others = [index for index, name in enumerate(table.columns) if plain(name) in TEXT_NAMES]
        tags = label_column(table, columns, [words, *others], self.label_names)
        self.announce(table, [words], [] if tags is None else [tags])
        if table.counted_in != CONLL_ROWS and _are_single_words([cell for _, cell in table.cells(words)]):
            table = _in_sentences(table)
        sentences, places = [_listed(cell) for _, cell in table.cells(words)], np.array([n for n, _ in table.rows])
        texts: list[Text] = [as_text(" ".join(map(str, x)), table.place(n)) for x, n in zip(sentences, places.tolist())]
        if tags is None:
            return Examples(texts, None, places)
        spell, labels = self._speller(table.class_names.get(table.columns[tags])), []
        for sentence, (number, cell) in zip(sentences, table.cells(tags)):
            found, lengths = _listed(cell), [len(str(word)) for word in sentence]
            if len(found) != len(sentence):
                raise InputError(f"{table.place(number)}: {len(sentence)} words, but {len(found)} tags.")
            spans = [(end - 1 - n, end - 1) for n, end in zip(lengths, accumulate(n + 1 for n in lengths))]
            labels.append(_entities([spell(str(tag), table.place(number)) for tag in found], spans))
        return Examples(texts, objects(labels), places)

    def _speller(self, class_names: Sequence[str] | None) -> Callable[[str, str], str]:
        """Return a function that spells a tag as the model does. The model may lack B- where the data has it."""
        matcher = LabelMatcher(self.labels, class_names)
        kinds = {split_tag(label)[1].casefold(): split_tag(label)[1] for label in self.labels}

        def spell(tag: str, place: str) -> str:
            position, kind = split_tag(tag[:1].upper() + tag[1:])
            if tag not in self.labels and matcher.find(tag) is None and kind.casefold() in kinds:
                return f"{position}-{kinds[kind.casefold()]}"
            return self.labels[matcher.index(tag, place)]

        return spell

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        tagged = [(document.words(model.by_spaces), logits) for document, logits in model.tagged(texts, "logits")]
        return {
            "words": np.array([len(firsts) for (firsts, _), _ in tagged]),
            "spans": np.array([span for (_, spans), _ in tagged for span in spans], dtype=np.int32).reshape(-1, 2),
            "logits": np.concatenate([logits[firsts] for (firsts, _), logits in tagged]),
            "truncated": np.zeros(len(texts), dtype=bool),
        }

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        found = self._found(outputs, likeliest, examples.texts if metric == "file-entity-f1" else None)
        rows = [(len({*ours} & {*right}), len(ours), len(right)) for ours, right in zip(found, labels_of(examples))]
        return Sheet(np.array(rows), sheets.f1)

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        return objects(self._found(outputs, choose, None))

    def other_drops(
        self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples
    ) -> dict[str, float]:
        return {} if examples.labels is None else super().other_drops(metric, original, candidate, examples)

    def by_class(self, outputs: Outputs, examples: Examples) -> dict[str, ClassCount]:
        found, labels = self._found(outputs, likeliest, None), labels_of(examples)
        both = [{*ours} & {*right} for ours, right in zip(found, labels)]
        counts = [Counter(kind for row in rows for kind, _, _ in row) for rows in (both, found, labels)]
        kinds = dict.fromkeys(split_tag(label)[1] for label in self.labels if label != OUTSIDE)
        return {kind: ClassCount(*(count[kind] for count in counts)) for kind in kinds}

    def _found(self, outputs: Outputs, choose: Choose, spaced: list[Text] | None) -> list[Entities]:
        """With `spaced`, words are what lies between those texts' spaces, and not what the tokenizer splits off."""
        tags, spans = [self.labels[index] for index in choose(outputs["logits"]).tolist()], outputs["spans"].tolist()
        found = []
        for row, (first, stop) in enumerate(pairwise([0, *outputs["words"].cumsum().tolist()])):
            row_tags, row_spans = tags[first:stop], spans[first:stop]
            if spaced is not None and row_tags:
                starts, row_spans = (
                    [a for a, _ in row_spans],
                    [m.span() for m in re.finditer("[^ ]+", str(spaced[row]))],
                )
                row_tags = [row_tags[max(bisect_right(starts, start) - 1, 0)] for start, _ in row_spans]
            found.append(_entities(row_tags, row_spans))
        return found


def _are_single_words(cells: list[Any]) -> bool:
    """Lists are sentences, however short."""
    are_short = len(cells) > 2 and all(len(_listed(cell)) <= 1 for cell in cells)
    return are_short and not all(isinstance(as_structure(cell), list) for cell in cells)


def _in_sentences(table: Table) -> Table:
    """Join rows of one word each. A sentence's number stands on all of its rows, or on its first."""
    column = find_column(table, None, SENTENCE_NAMES, "one column for the sentence's number")
    if column is None:
        raise InputError(f"{table.source} has a word in each row. Add a column 'sentence_id', or save it as CoNLL.")
    starts, current = [], None
    for index, (_, cell) in enumerate(table.cells(column)):
        if index == 0 or (not is_blank(cell) and cell != current):
            starts.append(index)
            current = cell
    runs = (table.rows[start:stop] for start, stop in pairwise([*starts, len(table.rows)]))
    return replace(table, rows=[(run[0][0], [list(x) for x in zip(*(cells for _, cells in run))]) for run in runs])


def _entities(tags: list[str], spans: Sequence[Sequence[int]]) -> Entities:
    return tuple((kind, spans[first][0], spans[stop - 1][1]) for kind, first, stop in group(tags))


def _listed(cell: Any) -> list[Any]:
    content = as_structure(cell)
    return content if isinstance(content, list) else [] if is_blank(cell) else str(cell).split()

"""A table of cells, each row knowing where it came from. Past a limit, it holds an even sample of the rows."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compress.progress import log

MOST_ROWS = 1_000_000
MOST_CHARACTERS = 2**28

Row = tuple[int, Any]
"""Its number in the source, and its cells."""


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[Row]
    counted_in: str = "line"
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For the columns whose numbers the source has names for."""

    def place(self, number: int) -> str:
        return f"{self.source}, {self.counted_in} {number}"

    def cells(self, column: int) -> list[Row]:
        return [(number, cells[column]) for number, cells in self.rows]


def from_items(source: str, items: Iterable[Row], counted_in: str, class_names: Any = None) -> Table:
    """Each item is a dictionary, a text or a pair of texts."""
    rows = bounded(source, ((number, _named(item)) for number, item in items))
    columns = list(dict.fromkeys(key for _, row in rows for key in row))
    cells = [(number, [row.get(column) for column in columns]) for number, row in rows]
    filled = [(number, row) for number, row in cells if len(row) == 1 or not all(map(is_blank, row))]
    return Table(source, [str(column) for column in columns], filled, counted_in, class_names or {})


def bounded(source: str, rows: Iterable[Row]) -> list[Row]:
    """Read a stream of any length in bounded memory, by halving the share that is kept whenever it is too much."""
    chance, share, characters, seen = random.Random(0), 1.0, 0, 0
    kept: list[Row] = []
    for row in rows:
        seen += 1
        if share == 1 or chance.random() < share:
            kept.append(row)
            characters += len(str(row[1]))
        if len(kept) > MOST_ROWS or characters > MOST_CHARACTERS:
            kept, share, characters = [row for row in kept if chance.random() < 0.5], share / 2, characters // 2
    if len(kept) < seen:
        log.warning(f"{source} is large, so a random {len(kept):,} of its {seen:,} rows are used.")
    return kept


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell) or not str(cell).strip()


def _named(item: Any) -> Mapping[Any, Any]:
    if isinstance(item, tuple) and len(item) == 2 and all(isinstance(part, str) for part in item):
        return {"text1": item[0], "text2": item[1]}
    return item if isinstance(item, Mapping) else {"text": item}

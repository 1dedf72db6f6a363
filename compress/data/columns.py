"""Finding a table's columns by name."""

import re
from collections.abc import Collection
from itertools import product

from compress.data.cells import as_text
from compress.data.examples import Columns
from compress.data.tables import Table, is_blank
from compress.errors import InputError
from edge_runtime.text import Text

TEXT_NAMES = {"text", "sentence", "review", "comment", "message", "content", "tweet", "input", "document", "utterance"}
PAIR_NAMES = [
    *((f"{stem}1", f"{stem}2") for stem in ("sentence", "text", "question")),
    *((f"{stem}a", f"{stem}b") for stem in ("sentence", "text")),
    ("premise", "hypothesis"),
    ("anchor", "positive"),
    ("question", "sentence"),
    *product(("question", "query"), ("context", "passage", "paragraph", "positive")),
]
# Where a task also takes single texts, a column with one of these second names is that text.
_ONLY_PAIRS = list(product(("question", "query"), ("document", "sentence", "text")))
_INDEX = re.compile(r"|#|no|nr|(row|query|question|passage|doc|q)?(id|idx|index|number)|row|unnamed\d+|indexlevel\d+")


def plain(name: str) -> str:
    """Return a column's name without case, quotes, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_column(table: Table, chosen: str | None, usual: Collection[str], flag: str) -> int | None:
    """Return the column that the user chose, or else the only one with a usual name."""
    if chosen in table.columns and table.columns.count(chosen) == 1:
        return table.columns.index(chosen)
    wanted = usual if chosen is None else [plain(chosen)]
    found = [index for index, name in enumerate(table.columns) if plain(name) in wanted]
    if len(found) > 1:
        raise InputError(f"{table.source} has several columns that could be meant: {names(table, found)}. Use {flag}.")
    if chosen is not None and not found:
        raise InputError(f"{table.source} has no column '{chosen}'. Its columns are {names(table)}.")
    return found[0] if found else None


def text_columns(
    table: Table, columns: Columns, counts: Collection[int], usual: Collection[str] = TEXT_NAMES
) -> list[int]:
    """Return the column of texts, or the two of pairs. `counts` says which of those the task takes."""
    present = [plain(name) for name in table.columns]
    pair = find_column(table, columns.pair_column, (), "--pair-column")
    if pair is not None and 2 not in counts:
        raise InputError("This task takes one text in each row. Leave out --pair-column.")
    if columns.text_column is None and pair is None and 2 in counts:
        for first, second in PAIR_NAMES + _ONLY_PAIRS * (1 not in counts):
            if first in present and second in present:
                return [present.index(first), present.index(second)]
    if pair is None and 1 not in counts:
        raise InputError(
            f"{table.source}: this task takes two texts in each row, such as 'question' and 'context', and the columns "
            f"are {names(table)}. Name the two with --text-column and --pair-column."
        )
    text = find_column(table, columns.text_column, usual, "--text-column")
    if text is None:
        raise InputError(
            f"{table.source}: none of the columns {names(table)} is known to hold the text. "
            "Name it with --text-column, or add a header row with a column 'text'."
        )
    return [text] if pair is None else [text, pair]


def label_column(table: Table, columns: Columns, used: Collection[int], usual: Collection[str]) -> int | None:
    if columns.no_labels:
        return None
    taken = {plain(table.columns[index]) for index in used}
    found = find_column(table, columns.label_column, {*usual} - taken, "--label-column")
    if found is None and (others := _unexplained(table, used)):
        raise InputError(
            f"{table.source}: the labels might be in {names(table, others)}. "
            "Name their column with --label-column, or add --no-labels."
        )
    return found


def texts_in(table: Table, indices: list[int]) -> list[Text]:
    parts = [[as_text(cell, table.place(number)) for number, cell in table.cells(index)] for index in indices]
    return list(parts[0]) if len(parts) == 1 else list(zip(*parts))


def _unexplained(table: Table, used: Collection[int]) -> list[int]:
    """Return the columns that hold something, and are neither in use nor a row number."""
    return [
        index
        for index, name in enumerate(table.columns)
        if index not in used
        and not _INDEX.fullmatch(plain(name))
        and any(not is_blank(cells[index]) for _, cells in table.rows)
    ]


def names(table: Table, indices: Collection[int] | None = None) -> str:
    chosen = table.columns if indices is None else [table.columns[index] for index in indices]
    return ", ".join(f"'{name[:30]}'" for name in chosen[:20])

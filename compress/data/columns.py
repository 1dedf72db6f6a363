"""Finding a table's columns by name."""

import re
from collections.abc import Collection
from typing import Any

from compress.data.tables import Table
from compress.errors import InputError

_INDEX = re.compile(r"|#|no|nr|(row)?(id|idx|index|number)|row|unnamed\d+")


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


def unexplained(table: Table, used: Collection[int | None]) -> list[int]:
    """Return the columns that hold something, and are neither in use nor a row number."""
    return [
        index
        for index, name in enumerate(table.columns)
        if index not in used
        and not _INDEX.fullmatch(plain(name))
        and any(not is_blank(cells[index]) for _, cells in table.rows)
    ]


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell) or not str(cell).strip()


def names(table: Table, indices: Collection[int] | None = None) -> str:
    chosen = table.columns if indices is None else [table.columns[index] for index in indices]
    return ", ".join(f"'{name[:30]}'" for name in chosen[:20])

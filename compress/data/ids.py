"""Rows of token ids, for a module that has no tokenizer. They become texts whose words are the ids, written out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from operator import index
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from compress.choices import OutputKind
from compress.data.cells import as_structure
from compress.data.columns import find_column, names, plain
from compress.data.tables import Table
from compress.errors import InputError
from edge_runtime.forward import Forward, Sequences
from edge_runtime.model import Settings

USUAL_NAMES = ("text", "ids", "inputids", "tokens")
OWN_ROWS = 32


def reads_ids(settings: Settings) -> bool:
    return "ids_in_a_row" in settings


def _read_first(settings: Settings) -> Sequences:
    forward = Forward.of(settings["forward"])
    return forward.source or forward.tokens


def own_ids(settings: Settings) -> list[str]:
    tokens, random = _read_first(settings), np.random.default_rng(0)
    words = [word for word in range(tokens.vocabulary) if word != tokens.padding_id]
    lengths = random.integers(settings["ids_in_a_row"] // 2, settings["ids_in_a_row"], OWN_ROWS) + 1
    return [_spelt(random.choice(words, length)) for length in lengths]


def checked_ids(rows: list[Any], settings: Settings) -> list[str]:
    return [_text(row, None, _read_first(settings), f"Input {number}") for number, row in enumerate(rows)]


def read_ids(
    data: Any, settings: Settings, kind: OutputKind, column: str | None, read: Callable[[Any], Table]
) -> Table:
    """`read` opens a file, or a list of dictionaries. The table that is returned has the ids as its `text`."""
    tokens, is_running = _read_first(settings), kind == "tokens" and not settings["forward"]["source"]
    data = _load(Path(data)) if isinstance(data, str | Path) and Path(data).suffix == ".npz" else data
    is_read = isinstance(data, str | Path) or hasattr(data, "iloc")
    table = read(data if is_read else list(_rows(data, tokens, settings["ids_in_a_row"] if is_running else None)))
    if not table.rows:
        return table
    own = tokens.name if column is None and tokens.name in table.columns else column
    if (at := find_column(table, own, USUAL_NAMES, "--text-column")) is None:
        raise InputError(f"{table.source} has no ids. Of the columns {names(table)}, call theirs '{tokens.name}'.")
    masks = find_column(table, None, [plain(tokens.mask)] if tokens.mask else [], "one mask")
    texts = [_text(row[at], None if masks is None else row[masks], tokens, table.place(n)) for n, row in table.rows]
    if tokens.mask and masks is None and tokens.padding_id is None and not is_running and _may_be_padded(texts):
        raise InputError(
            f"{table.source}: the rows are of one length, and nothing says where their padding is. "
            f"Give '{tokens.mask}' too, or rows without padding."
        )
    others = {name: [row[n] for _, row in table.rows] for n, name in enumerate(table.columns) if n not in (at, masks)}
    if kind == "tags":
        others = {name: [*map(_without_padding, cells, texts)] for name, cells in others.items()}
    elif kind in ("class", "value"):
        others = {name: [x[0] if np.shape(x) == (1,) else x for x in cells] for name, cells in others.items()}
    elif kind == "tokens":
        # Running text is scored by itself, so its shifted copy adds nothing.
        others = {} if is_running else _references(table, settings)
    rows = zip((number for number, _ in table.rows), zip(texts, *others.values()))
    return replace(table, columns=[column or "text", *others], rows=list(rows))


def _references(table: Table, settings: Settings) -> dict[str, list[str]]:
    """Each goes from after the start token to the end token, as what the model writes does."""
    target, end = Forward.of(settings["forward"]).tokens, settings["decoding"]["eos_token_id"]
    column = find_column(table, None, [plain(target.name), "label", "labels", "target"], "one column of targets")
    references = []
    for number, cell in [] if column is None else table.cells(column):
        ids = [*map(int, _text(cell, None, target, table.place(number)).split())]
        ids = ids[ids[:1] == settings["start"] :]
        references.append(_spelt(np.array([*takewhile(end.__ne__, ids), end])))
    return {"target": references} if references else {}


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        return dict(np.load(path))
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"Cannot read {path} as an .npz file of arrays.") from error


def _rows(data: Any, tokens: Sequences, running_length: int | None) -> Iterator[dict[str, Any]]:
    """With a `running_length`, one long row of ids is cut into rows of that many."""
    if isinstance(data, tuple):
        data = _named(data, tokens)
    elif getattr(data, "ndim", 0):
        data = {tokens.name: data}
    if isinstance(data, Mapping):
        columns = {name: _plain(x) for name, x in data.items()}
        if not all(isinstance(x, list) for x in columns.values()) or len({*map(len, columns.values())}) != 1:
            raise InputError("The data's arrays must have the same number of rows, along their first axis.")
        if running_length and np.ndim((ids := columns.get(tokens.name, [[]]))[:1]) == 1:
            columns = {tokens.name: [ids[at : at + running_length] for at in range(0, len(ids), running_length)]}
        data = (dict(zip(columns, cells)) for cells in zip(*columns.values()))
    elif hasattr(data, "__len__") and hasattr(data, "__getitem__"):
        data = map(data.__getitem__, range(len(data)))
    elif not isinstance(data, Iterable):
        raise InputError(f"The data must be a path, arrays or a collection of rows, not a {type(data).__name__}.")
    for row in data:
        row = row if isinstance(row, Mapping) else _named(row if isinstance(row, tuple) else (row,), tokens)
        yield {name: _plain(cell) for name, cell in row.items()}


def _named(parts: tuple[Any, ...], tokens: Sequences) -> dict[str, Any]:
    if not 1 <= len(parts) <= 2 + bool(tokens.mask):
        raise InputError("A tuple in the data is (ids, labels) or, if the module takes a mask, (ids, mask, labels).")
    return dict(zip([tokens.name, *[str(tokens.mask)] * (len(parts) == 3), "label"], parts))


def _plain(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _text(cell: Any, mask: Any, tokens: Sequences, place: str) -> str:
    cell = as_structure(cell)
    try:
        ids = np.array([[*map(index, cell)] if isinstance(cell, list) else [*map(int, str(cell).split())]], np.int64)
    except ValueError, TypeError, OverflowError:
        raise InputError(f"{place}: the model has no tokenizer, so a row must be one list of token ids.") from None
    try:
        shape = (1,) if tokens.mask_axes == "b" else (1, -1)
        real = tokens.real_tokens(ids, None if mask is None else np.array(as_structure(mask), float).reshape(shape))
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    return _spelt(ids[real])


def _without_padding(tags: Any, text: str) -> Any:
    return tags[: len(text.split())] if isinstance(tags := as_structure(tags), list) else tags


def _may_be_padded(texts: list[str]) -> bool:
    rows = [text.split() for text in texts]
    return len({*map(len, rows)}) == 1 and any(row[-2:-1] == row[-1:] for row in rows)


def _spelt(ids: np.ndarray) -> str:
    return " ".join(map(str, ids.tolist()))

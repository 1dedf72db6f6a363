"""From a file or a Python collection to a table of cells, each row knowing where it came from."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from compress.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_CELL_CHARACTERS = 10**7
SEPARATORS = "\t,;|"
HEADER_SEARCH_LINES = 20

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[tuple[int, list[Any]]]
    """Each row's number, and its cells."""
    counted_in: str = "line"

    def place(self, number: int) -> str:
        return f"{self.source}, {self.counted_in} {number}"


def read_table(data: Any, encoding: str, is_known_column: Callable[[str], bool]) -> Table:
    """Read a path, a DataFrame, a `datasets.Dataset`, or a list of texts or of dictionaries."""
    if not isinstance(data, str | Path):
        items = data.to_dict("records") if hasattr(data, "iloc") and hasattr(data, "columns") else data
        if not isinstance(items, Iterable) or isinstance(items, Mapping):
            raise InputError(f"The data must be a path or a collection of rows, not a {type(data).__name__}.")
        return _from_items("The data", enumerate(items), "row")
    path = Path(data)
    text = _read_text(path, encoding)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _from_delimited(str(path), text, is_known_column)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if suffix == ".jsonl":
        return _from_items(str(path), ((n, _parse_json(path, n, line)) for n, line in lines), "line")
    if lines and any(is_known_column(cell) for cell in lines[0][1].split("\t")):
        return _from_delimited(str(path), text, is_known_column)
    if lines and all("\t" in line for _, line in lines):
        raise InputError(f"{path} has tabs on every line, like a table. Give it a header row, or remove the tabs.")
    return _from_items(str(path), lines, "line")


def _read_text(path: Path, encoding: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Give a sample of it.")
        if path.suffix.lower() not in (".csv", ".tsv", ".jsonl", ".txt"):
            raise InputError(f"{path} is not a .csv, .tsv, .jsonl or .txt file. Save it as one of those.")
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except LookupError as error:
        raise InputError(f"There is no encoding called '{encoding}'.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not {encoding} text. Name its encoding with --encoding.") from error


def _parse_json(path: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {number}: not valid JSON. Each line must be one whole object.") from error


def _from_items(source: str, items: Iterable[tuple[int, Any]], counted_in: str) -> Table:
    rows = [(number, _named(item)) for number, item in items]
    columns = list(dict.fromkeys(key for _, row in rows for key in row))
    cells = [(number, [row.get(column) for column in columns]) for number, row in rows]
    return Table(source, [str(column) for column in columns], cells, counted_in)


def _named(item: Any) -> Mapping[Any, Any]:
    if isinstance(item, tuple) and len(item) == 2 and all(isinstance(part, str) for part in item):
        return {"text1": item[0], "text2": item[1]}
    return item if isinstance(item, Mapping) else {"text": item}


def _from_delimited(source: str, text: str, is_known_column: Callable[[str], bool]) -> Table:
    if not text.strip():
        return Table(source, [], [])
    header_line, separator = _find_header(text, is_known_column)
    body = text.split("\n", header_line - 1)[-1]
    # Many TSV files have no quoting, and a quote in them is an ordinary character.
    quoted = separator != "\t" or _is_quoted_by_a_program(body)
    (_, header), *records = _records(source, body, header_line, separator, quoted)
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    width = len(header)
    for line, cells in records:
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells, but the header on line {header_line} has {width}. "
                f"A text that holds {separator!r} must be in double quotes."
            )
    return Table(source, [name.strip() for name in header], [(line, cells[:width]) for line, cells in records])


def _find_header(text: str, is_known_column: Callable[[str], bool]) -> tuple[int, str]:
    """Return the line and separator that show the most known columns, or else the first line's best separator."""
    lines = islice(((n, line) for n, line in enumerate(io.StringIO(text), 1) if line.strip()), HEADER_SEARCH_LINES)
    options = [(n, separator, line.split(separator)) for n, line in lines for separator in SEPARATORS]
    number, separator, _ = max(options, key=lambda o: (sum(map(is_known_column, o[2])), -o[0], len(o[2])))
    return number, separator


def _is_quoted_by_a_program(body: str) -> bool:
    """Writers that quote a TSV double every quote inside a cell, so their files hold no stray one."""
    try:
        cells = [cell for _, row in _records("", body, 1, "\t", quoted=True) for cell in row]
    except InputError:
        return False
    swallowed_rows = any("\t" in cell and "\n" in cell for cell in cells)
    return not swallowed_rows and body.count('""') >= sum(cell.count('"') for cell in cells)


def _records(source: str, body: str, first_line: int, separator: str, quoted: bool) -> list[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(body), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    records, line = [], first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((line, cells))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Close each quoted cell, and double quotes in it.") from error
    return records or [(first_line, [""])]

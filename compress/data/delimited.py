"""CSV and TSV files, as spreadsheets and scripts really save them."""

import csv
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from compress.data.lines import LONGEST_LINE, Lines
from compress.data.tables import Row, Table, bounded
from compress.errors import InputError

SEPARATORS = "\t,;|"
HEADER_SEARCH_LINES = 20


def read_delimited(lines: Lines, is_known_column: Callable[[str], bool]) -> Table:
    source, opening = str(lines.path), list(islice(lines.filled(), HEADER_SEARCH_LINES))
    if not opening:
        return Table(source, [], [])
    header_line, separator = _find_header(opening, is_known_column)
    # Many TSV files have no quoting, and a quote in them is an ordinary character.
    quoted = separator != "\t" or _is_quoted_by_a_program(lines, header_line)
    records = _records(lines, header_line, separator, quoted)
    _, header = next(records, (0, [""]))
    while len(header) > 1 and not header[-1].strip():
        header.pop()

    def checked(line: int, cells: list[str]) -> Row:
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells, but the header on line {header_line} has {len(header)}. "
                f"A text that holds {separator!r} must be in double quotes."
            )
        return line, cells[: len(header)]

    return Table(source, [name.strip() for name in header], bounded(source, (checked(*row) for row in records)))


def _find_header(opening: list[tuple[int, str]], is_known_column: Callable[[str], bool]) -> tuple[int, str]:
    """Return the line and separator that show the most known columns, or else the first line's best separator."""
    options = [(n, separator, line.split(separator)) for n, line in opening for separator in SEPARATORS]
    number, separator, _ = max(options, key=lambda o: (sum(map(is_known_column, o[2])), -o[0], len(o[2])))
    return number, separator


def _is_quoted_by_a_program(lines: Lines, first_line: int) -> bool:
    """Writers that quote a TSV double every quote inside a cell, so their files hold no stray one."""
    doubled, quotes = sum(line.count('""') for number, line in lines if number >= first_line), 0
    try:
        for _, cells in _records(lines, first_line, "\t", quoted=True):
            quotes += sum(cell.count('"') for cell in cells)
            swallowed_rows = any("\t" in cell and "\n" in cell for cell in cells)
            if swallowed_rows or quotes > doubled:
                return False
    except InputError:
        return False
    return True


def _records(lines: Lines, first_line: int, separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    body = (line for number, line in lines if number >= first_line)
    reader = csv.reader(body, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        advice = "Close each quoted cell, and double quotes in it"
        raise InputError(f"{lines.path}, line {line}: {error}. {advice}.") from error

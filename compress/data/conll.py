"""CoNLL files: a word and its tag on each line, and a blank line between sentences."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice

from compress.data.lines import Lines
from compress.data.tables import Row, Table, from_items
from compress.errors import InputError

LINES_TO_TELL = 200
CONLL_ROWS = "sentence at line"


def is_conll(lines: Lines, is_tag: Callable[[str], bool]) -> bool:
    """Most lines start with one word and end in one tag, and no header says that a sentence comes first."""
    opening = [_fields(line) for _, line in islice(lines.filled(), LINES_TO_TELL)]
    if opening and re.match("sent", opening[0][0], re.IGNORECASE) and not is_tag(opening[0][-1]):
        return False
    tagged = sum(len(fields) > 1 and is_tag(fields[-1]) and " " not in fields[0] for fields in opening)
    return tagged > len(opening) / 2


def read_conll(lines: Lines, is_known_column: Callable[[str], bool]) -> Table:
    return from_items(str(lines.path), _sentences(lines, is_known_column), CONLL_ROWS)


def _sentences(lines: Lines, is_known_column: Callable[[str], bool]) -> Iterator[Row]:
    split = ((number, _fields(line)) for number, line in lines if not re.match(r"# .*[=:]|# new(doc|par)", line))
    began = False
    for is_sentence, run in groupby(split, lambda entry: bool(entry[1]) and entry[1][0] != "-DOCSTART-"):
        words = list(run) if is_sentence else []
        if words and not began and is_known_column(words[0][1][-1]):
            del words[0]
        began = began or is_sentence
        for number, fields in words:
            if len(fields) < 2:
                raise InputError(f"{lines.path}, line {number}: a word needs its tag after it.")
        if words:
            yield words[0][0], {"tokens": [f[0] for _, f in words], "tags": [f[-1] for _, f in words]}


def _fields(line: str) -> list[str]:
    return [field.strip() for field in line.strip().split("\t" if "\t" in line.strip() else " ") if field.strip()]

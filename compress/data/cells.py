"""What a cell means: a text, a label, a number or a list, however it was written."""

import ast
import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from compress.data.tables import Table, is_blank
from compress.errors import InputError

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_LOOKS_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class LabelMatcher:
    """Matches by name, in any case. Numbers count from zero, unless the model's own names are numbers."""

    def __init__(self, labels: Sequence[str], class_names: Sequence[str] | None = None) -> None:
        self.labels = labels
        self._by_name = {_key(name): i for i, name in enumerate(labels)} | {name: i for i, name in enumerate(labels)}
        if class_names and not all(re.fullmatch(r"LABEL_\d+", name) for name in labels):
            found = {str(number): self.find(name) for number, name in enumerate(class_names)}
            self._by_name |= {number: index for number, index in found.items() if index is not None}
        elif not any(name.lstrip("-").isdigit() for name in self._by_name):
            self._by_name |= {str(index): index for index in range(len(labels))}

    def find(self, cell: Any) -> int | None:
        return self._by_name.get(str(cell).strip(), self._by_name.get(_key(cell)))

    def index(self, cell: Any, place: str) -> int:
        if (index := self.find(cell)) is not None:
            return index
        labels = self.labels
        problem = "the label is missing" if is_blank(cell) else f"the model has no label '{str(cell)[:40]}'"
        choices = ", ".join(f"{name} ({index})" for index, name in enumerate(labels[:20])) + ", ..." * (
            len(labels) > 20
        )
        unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in labels)
        advice = "Write it as a number, name the labels in config.json's id2label" if unnamed else "Correct it"
        raise InputError(
            f"{place}: {problem}. The model's labels are {choices}. "
            f"{advice}, choose another --label-column, or add --no-labels."
        )


def as_text(cell: Any, place: str) -> str:
    if cell is None or isinstance(cell, list | tuple | dict | np.ndarray) or cell != cell:
        raise InputError(f"{place}: the text is missing, or is not a string.")
    if _HALF_A_CHARACTER.search(text := str(cell).strip()):
        raise InputError(f"{place}: the text holds half of a character, such as a cut emoji. Remove it.")
    return text


def as_numbers(table: Table, column: int) -> np.ndarray:
    """A comma is a decimal mark, unless every one of them could as well separate thousands."""
    cells = [
        (number, str(int(cell) if isinstance(cell, bool) else cell).strip()) for number, cell in table.cells(column)
    ]
    commas = [(number, cell) for number, cell in cells if "," in cell]
    if commas and all(_LOOKS_LIKE_THOUSANDS.fullmatch(cell) for _, cell in commas):
        number, cell = commas[0]
        raise InputError(f"{table.place(number)}: '{cell}' could be a fraction or thousands. Write it without a comma.")
    return np.array([_number(cell, table.place(number)) for number, cell in cells])


def as_structure(cell: Any) -> Any:
    """Return a list or dictionary as it is, or as a script wrote it into a cell. Anything else stays as it is."""
    if isinstance(cell, np.ndarray | tuple):
        return list(cell)
    if isinstance(cell, str) and cell.strip()[:1] + cell.strip()[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(cell.strip())
            except ValueError, SyntaxError, TypeError, RecursionError:
                continue
    return cell


def objects(items: Sequence[Any]) -> np.ndarray:
    """Return an array with one item in each place, even where the items are sequences of one length."""
    return np.fromiter(items, dtype=object, count=len(items))


def _number(cell: str, place: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"{place}: '{cell[:40]}' is not a number. Correct it, choose another --label-column, or add --no-labels."
        )
    return value


def _key(cell: Any) -> str:
    return re.sub(r"^(-?\d+)([.,]0*)?(e\+?0+)?$", r"\1", str(cell).strip().casefold())

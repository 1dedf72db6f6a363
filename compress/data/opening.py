"""From whatever is given as data to a table."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from compress.data import columnar
from compress.data.aligned import files_in
from compress.data.conll import is_conll, read_conll
from compress.data.delimited import read_delimited
from compress.data.json_files import read_json, read_json_lines
from compress.data.lines import Lines
from compress.data.suffixes import FORMS
from compress.data.tables import Table, from_items
from compress.errors import InputError
from compress.files import check_reachable

Test = Callable[[str], bool]

FORMATS = ".csv, .tsv, .json, .jsonl, .parquet or .txt"
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w-]*(\.\d[\w-]*)*")


def check_exists(*data: Any) -> None:
    for spec in (name for item in data if isinstance(item, str | Path) for name in files_in(item)):
        path = Path(columnar.parse_dataset(spec)[0])
        check_reachable(path)
        in_a_folder_here = len(path.parts) > 1 and Path(path.parts[0]).exists()
        if not path.exists() and (in_a_folder_here or not _HUB_ID.fullmatch(path.as_posix())):
            raise InputError(f"There is no file {spec}.")


def read_table(data: Any, encoding: str, split: str, is_known_column: Test, is_tag: Test | None = None) -> Table:
    """Read a path, a hub id, a DataFrame, a `datasets.Dataset`, or a list of texts or of dictionaries.

    `split` is the one to take from a data set that has several. With `is_tag`, a file may be CoNLL.
    """
    if not isinstance(data, str | Path):
        return _from_collection(data)
    check_exists(data)
    path = Path(data)
    if len(files_in(data)) > 1:
        raise InputError(f"{data} is two files, which only tasks that write text take. Give one table.")
    if not path.is_file():
        return columnar.read_dataset(str(data), split)
    lines, suffix = Lines(path, encoding), path.suffix.lower()
    form = FORMS.get(suffix)
    if form == "parquet":
        return columnar.read_parquet(path)
    if form in ("json", "json lines"):
        return read_json(lines) if form == "json" else read_json_lines(lines)
    if form == "workbook":
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    if is_tag is not None and suffix != ".csv" and is_conll(lines, is_tag):
        return read_conll(lines, is_known_column)
    if form == "delimited":
        return read_delimited(lines, is_known_column)
    if form != "text":
        conll = ", nor CoNLL with the model's tags" if is_tag else ""
        raise InputError(f"{path} is not a {FORMATS} file{conll}. Save it as one of those.")
    return _from_text(lines, is_known_column)


def _from_collection(data: Any) -> Table:
    items = data.to_dict("records") if hasattr(data, "iloc") and hasattr(data, "columns") else data
    if not isinstance(items, Iterable) or isinstance(items, Mapping):
        raise InputError(f"The data must be a path or a collection of rows, not a {type(data).__name__}.")
    features = data.features.to_dict() if hasattr(data, "column_names") and data.features else {}
    return from_items("The data", enumerate(items), "row", columnar.class_names(features))


def _from_text(lines: Lines, is_known_column: Test) -> Table:
    _, first = next(lines.filled(), (0, ""))
    if any(map(is_known_column, first.split("\t"))):
        return read_delimited(lines, is_known_column)
    if first and all("\t" in line for _, line in lines.filled()):
        raise InputError(
            f"{lines.path} has tabs on every line, like a table. Give it a header row, or remove the tabs."
        )
    return from_items(str(lines.path), lines.filled(), "line")

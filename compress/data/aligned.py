"""Running text, as corpora come: one file of any name with a text on each line, or two whose lines match."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from compress.data.lines import Lines
from compress.data.suffixes import FORMS
from compress.data.tables import Row, Table, from_items
from compress.errors import InputError


def files_in(spec: str | Path) -> list[str]:
    """`news.en,news.de` is two files, unless there is one of that very name."""
    parts = str(spec).split(",")
    return parts if len(parts) == 2 and not Path(spec).exists() else [str(spec)]


def read_running_text(data: Any, encoding: str) -> Table | None:
    """Return None for what is a table."""
    paths = [Path(name) for name in files_in(data)] if isinstance(data, str | Path) else []
    if len(paths) == 2:
        return from_items(str(data), _pairs(*(Lines(path, encoding) for path in paths)), "line")
    if paths and paths[0].is_file() and paths[0].suffix.lower() not in FORMS:
        return from_items(str(data), Lines(paths[0], encoding).filled(), "line")
    return None


def _pairs(sources: Lines, targets: Lines) -> Iterator[Row]:
    for number, lines in enumerate(zip_longest(sources, targets, fillvalue=(0, "")), 1):
        source, target = (line.rstrip("\n") for _, line in lines)
        if bool(source.strip()) != bool(target.strip()):
            empty, other = (targets, sources) if source.strip() else (sources, targets)
            raise InputError(
                f"{empty.path} has nothing on line {number}, and {other.path} has. Their lines must match."
            )
        if source.strip():
            yield number, {"source": source, "target": target}

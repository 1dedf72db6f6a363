"""JSON Lines, and JSON in the layouts that SQuAD, pandas and `datasets` write."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from compress.data.lines import Lines
from compress.data.tables import Table, from_items
from compress.errors import InputError

MAX_JSON_BYTES = 2**30


def read_json_lines(lines: Lines) -> Table:
    return from_items(str(lines.path), ((n, _parse(lines, line, n)) for n, line in lines.filled()), "line")


def read_json(lines: Lines) -> Table:
    whole = replace(lines, longest=MAX_JSON_BYTES)
    opening = [line for _, line in islice(whole.filled(), 2)]
    with suppress(ValueError, RecursionError):
        if not opening or (len(opening) == 2 and isinstance(json.loads(opening[0]), dict)):
            return read_json_lines(lines)
    if lines.path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{lines.path} is over the limit of {MAX_JSON_BYTES >> 30} GiB. Save it as JSON Lines.")
    content = _parse(lines, "".join(line for _, line in whole), 1)
    try:
        return from_items(str(lines.path), enumerate(_items(content), 1), "item")
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"it lacks the key {error}" if isinstance(error, KeyError) else "its layout is not known"
        raise InputError(f"{lines.path}: {problem}. Save it as a list of objects, one for each row.") from error


def _parse(lines: Lines, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, problem = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too deeply nested")
        raise InputError(f"{lines.path}, line {line}: not valid JSON ({problem}).") from error


def _items(content: Any) -> Iterable[Any]:
    if isinstance(content, list):
        is_squad = bool(content) and isinstance(content[0], dict) and "paragraphs" in content[0]
        return _questions(content) if is_squad else content
    if "columns" in content and "data" in content:
        return (dict(zip(content["columns"], row, strict=True)) for row in content["data"])
    nested = [value for value in content.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(nested) == 1:
        return _items(nested[0])
    values = list(content.values())
    if all(isinstance(value, dict) for value in values):
        if all(key.isdigit() for key in content):
            return values
        return ({name: column.get(key) for name, column in content.items()} for key in values[0])
    if all(isinstance(value, list) for value in values):
        return (dict(zip(content, row)) for row in zip(*values, strict=True))
    return [content]


def _questions(articles: list[Any]) -> Iterator[dict[str, Any]]:
    for article in articles:
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                row = {"title": article.get("title"), "question": asked["question"], "context": paragraph["context"]}
                yield row | ({"answers": [answer["text"] for answer in asked["answers"]]} if "answers" in asked else {})

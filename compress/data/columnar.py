"""Parquet files, and the folders and hub ids of the `datasets` library."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from json import loads
from pathlib import Path
from typing import Any

from compress.data.tables import MOST_ROWS, Table, from_items
from compress.errors import InputError, first_line, missing_extra

_SPLIT = re.compile(r"(train|valid|test|dev).*")


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _reading(str(path)), parquet.ParquetFile(path) as file:
        features = loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
        rows = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
        return from_items(str(path), enumerate(rows, 1), "row", class_names(features or {}))


def read_dataset(spec: str, split: str) -> Table:
    """`spec` is a folder or an id, with `:CONFIG` and `:SPLIT` after it if need be."""
    name, config, chosen = parse_dataset(spec)
    try:
        import datasets
    except ImportError as error:
        raise missing_extra("datasets", f"{spec} is not a file. Reading it as a data set") from error
    is_local = Path(name).is_dir()
    with _reading(spec if is_local else f"{spec}, which is not a file here, from the Hugging Face hub"):
        is_saved = any((Path(name) / file).is_file() for file in ("state.json", "dataset_dict.json"))
        rows = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name, config, streaming=True)
        if isinstance(rows, Mapping):
            split = chosen or split
            # A set with one split may be trained on under any name, but judged by only if the user says so.
            if split == "train" and not chosen and len(rows) == 1:
                split = next(iter(rows))
            if split not in rows:
                raise InputError(f"{name} has no split '{split}'. Write {name}:SPLIT, with one of {', '.join(rows)}.")
            rows, spec = rows[split], f"{name}, split {split}"
        features = rows.features.to_dict() if rows.features else {}
        return from_items(
            spec, enumerate(islice(rows, None if is_local else MOST_ROWS), 1), "row", class_names(features)
        )


def parse_dataset(spec: str) -> tuple[str, str | None, str | None]:
    if Path(spec).exists():
        return spec, None, None
    name, *rest = re.split(r":(?![\\/])", spec)
    split = rest.pop() if len(rest) > 1 or (rest and _SPLIT.fullmatch(rest[0])) else None
    return name, next(iter(rest), None), split


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names behind each column of class numbers, or of lists of them."""
    inner = {name: found.get("feature", found) for name, found in features.items() if isinstance(found, dict)}
    return {name: found["names"] for name, found in inner.items() if isinstance(found.get("names"), list)}


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # pyarrow, datasets and the hub each raise kinds of their own
        raise InputError(f"Cannot read {what}: {first_line(error)}.") from error

"""Single files that verbs write and read back: baselines, latency tables, results and pages."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from compress.errors import InputError, first_line
from compress.folders import check_version, check_writable, write_whole
from edge_runtime.manifest import read_at_most

MAX_BYTES, MAX_SETTINGS_BYTES = 2**30, 2**26
OPENING_BYTES = 512
_DIGEST = re.compile("[0-9a-f]{30}")


class OutputFile:
    """It appears whole or not at all. Only a file that opens with our `mark` is ever replaced."""

    def __init__(self, path: str | Path, mark: str, overwrite: bool) -> None:
        self.path = Path(path)
        if self.path.exists():
            opening = read_opening(self.path) if self.path.is_file() else None
            if opening is None or (opening and mark.encode() not in opening):
                raise InputError(f"{path} exists and is not an earlier result of this kind. Choose another name.")
            if opening and not overwrite:
                raise InputError(f"{path} already holds a result. Add --overwrite to replace it.")
        check_writable(self.path, self.path)

    def write(self, content: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.path.resolve(), content.encode())


def check_reachable(path: Path) -> None:
    """Raise if the system will not say whether it exists. `Path.exists` would answer no, which hides the cause."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        path.stat()


def check_links(folder: Path, patterns: Iterable[str]) -> None:
    """A link may leave the folder only for a file of its own name, or for one that a cache names by its digest."""
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        real = path.resolve()
        if not (real.is_relative_to(folder.resolve()) or real.name == path.name or _DIGEST.search(real.name)):
            raise InputError(f"{path} is a link to {real}, outside the model's folder. Put a copy in its place.")


def read_opening(path: Path) -> bytes:
    with _reading(path, "result"), path.open("rb") as file:
        return file.read(OPENING_BYTES)


def read_json(path: Path, what: str, limit: int = MAX_BYTES) -> Any:
    with _reading(path, what):
        return json.loads(read_at_most(path, limit))


def read_stored[Stored: BaseModel](path: Path, what: str, *kinds: type[Stored]) -> Stored:
    """Read a JSON file of one of these kinds, each of which has a `format` and a `format_version`."""
    formats, fields = {kind.model_fields["format"].default: kind for kind in kinds}, read_json(path, what)
    with _reading(path, what):
        if not isinstance(fields, dict) or fields.get("format") not in formats:
            raise InputError(f"{path} is not a {what} that compress wrote.")
        kind = formats[fields["format"]]
        check_version(path, fields["format_version"], kind.model_fields["format_version"].default)
        return kind.model_validate(fields)


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, and not a whole {what}: {first_line(error)}. Copy or write it again."
        ) from error

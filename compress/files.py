"""Single files that verbs write and read back: baselines, latency tables, results and pages."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from compress.errors import InputError, first_line
from compress.folders import check_version, write_whole

MAX_BYTES = 2**30
OPENING_BYTES = 512

Stored = TypeVar("Stored", bound=BaseModel)


class OutputFile:
    """It appears whole or not at all. Only a file that opens with our `mark` is ever replaced."""

    def __init__(self, path: str | Path, mark: str, overwrite: bool) -> None:
        self.path = Path(path)
        if not self.path.exists():
            return
        with self._writing():
            opening = read_opening(self.path) if self.path.is_file() else None
        if opening is None or (opening and mark.encode() not in opening):
            raise InputError(f"{path} exists and is not an earlier result of this kind. Choose another name.")
        if opening and not overwrite:
            raise InputError(f"{path} already holds a result. Add --overwrite to replace it.")

    def write(self, content: str) -> None:
        with self._writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path.resolve(), content.encode())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Choose another name.") from error


def read_opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(OPENING_BYTES)


def read_stored(path: Path, what: str, *kinds: type[Stored]) -> Stored:
    """Read a JSON file of one of these kinds, each of which has a `format` and a `format_version`."""
    formats = {kind.model_fields["format"].default: kind for kind in kinds}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, too large to be a {what}.")
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or fields.get("format") not in formats:
            raise InputError(f"{path} is not a {what} that compress wrote.")
        kind = formats[fields["format"]]
        check_version(path, fields["format_version"], kind.model_fields["format_version"].default)
        return kind.model_validate(fields)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a whole {what}: {first_line(error)}. Copy or write it again.") from error

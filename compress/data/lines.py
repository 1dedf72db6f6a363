"""A text file as a stream of numbered lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compress.errors import InputError

LONGEST_LINE = 10**7
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Lines:
    """Each pass reads the file anew, so none holds it in memory."""

    path: Path
    encoding: str
    longest: int = LONGEST_LINE

    def __iter__(self) -> Iterator[tuple[int, str]]:
        number = 1
        try:
            with self.path.open(encoding=self.encoding, errors="surrogateescape") as file:
                for number, line in enumerate(iter(partial(file.readline, self.longest + 1), ""), 1):
                    if len(line) > self.longest:
                        raise InputError(f"{self.path}, line {number}: over the limit of {self.longest:,} characters.")
                    if "\0" in line and not _UNDECODED.search(line):
                        raise InputError(f"{self.path}, line {number}: a NUL. Remove it, or try --encoding utf-16.")
                    if _UNDECODED.search(line):
                        raise UnicodeError
                    yield number, line.removeprefix("\ufeff") if number == 1 else line
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except LookupError as error:
            raise InputError(f"There is no encoding called '{self.encoding}'.") from error
        except UnicodeError as error:
            advice = "Name its encoding with --encoding"
            raise InputError(f"{self.path}, line {number}: not {self.encoding} text. {advice}.") from error

    def filled(self) -> Iterator[tuple[int, str]]:
        return ((number, line.rstrip("\n")) for number, line in self if line.strip())

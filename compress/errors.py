"""Failures that have a message for the user, each with its exit code."""

import re

_NO_MEMORY = re.compile(r"(?i)can('t|not) allocate memory|failed to allocate|bad_alloc|out of memory|memory allocation")
_NO_SPACE = re.compile("No space left on device|Disk quota exceeded|File too large")
GENERAL_PATH = "export, quantize, bench and check take any ONNX file, and any PyTorch module with example inputs."


class CompressError(Exception):
    """Something went wrong that is not the input's fault."""

    exit_code = 3


class InputError(CompressError, ValueError):
    """The model, data, settings or output folder cannot be used. The message says why and what to do."""

    exit_code = 2


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs an extra. In the folder that compress came from, run: pip install ".[{extra}]"')


def is_out_of_memory(error: BaseException) -> bool:
    """torch and ONNX Runtime say so only in words. Our own messages are not searched, since they quote the user."""
    return isinstance(error, MemoryError) or _says(error, _NO_MEMORY)


def is_out_of_space(error: BaseException) -> bool:
    return _says(error, _NO_SPACE)


def _says(error: BaseException, words: re.Pattern[str]) -> bool:
    return not isinstance(error, CompressError) and words.search(str(error)) is not None


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, for quoting inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")

"""Failures that have a message for the user, each with its exit code."""

GENERAL_PATH = "export, quantize, bench and check take any ONNX file, and any PyTorch module with example inputs."


class CompressError(Exception):
    """Something went wrong that is not the input's fault."""

    exit_code = 3


class InputError(CompressError, ValueError):
    """The model, data, settings or output folder cannot be used. The message says why and what to do."""

    exit_code = 2


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs an extra. In the folder that compress came from, run: pip install ".[{extra}]"')


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, for quoting inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")

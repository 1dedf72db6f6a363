"""However a command fails, it ends in one message and an exit code that never reads as a missed goal."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from typer import Exit

from compress.errors import CompressError, InputError, first_line, is_out_of_memory, is_out_of_space
from compress.progress import log

# As a shell reports SIGINT and SIGPIPE.
INTERRUPTED, READER_GONE = 130, 141
_OF_THE_PATH = (errno.EACCES, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP, errno.ENOTDIR, errno.EISDIR)
_OUT_OF_MEMORY = (
    "There is not enough memory. Close other programs, or take a smaller model. "
    "In training, raise --accumulate or lower --batch-tokens."
)


def explained(command: Callable[..., None]) -> Callable[..., None]:
    """This lies inside Typer, which would turn an EOFError or a broken pipe into exit code 1."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            try:
                command(**arguments)
            finally:
                _flush()
        except Exit, SystemExit:
            raise
        except BaseException as error:  # a panic in Rust is no Exception
            if os.environ.get("COMPRESS_DEBUG"):
                raise
            if isinstance(error, BrokenPipeError):
                raise Exit(READER_GONE) from None
            code, message = (INTERRUPTED, "Interrupted.") if isinstance(error, KeyboardInterrupt) else _explain(error)
            log.error(message if code == INTERRUPTED else f"Error: {message}")
            raise Exit(code) from None

    return run


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _explain(error: BaseException) -> tuple[int, str]:
    # A reader that runs out of memory may take its file for damaged.
    if any(map(is_out_of_memory, _causes(error))):
        return CompressError.exit_code, _OUT_OF_MEMORY
    if isinstance(error, CompressError):
        return error.exit_code, str(error)
    is_a_bad_path = isinstance(error, OSError) and error.errno in _OF_THE_PATH
    return (InputError if is_a_bad_path else CompressError).exit_code, _unforeseen(error)


def _unforeseen(error: BaseException) -> str:
    if is_out_of_space(error):
        where = f" for {error.filename}" if isinstance(error, OSError) and error.filename else ""
        return f"The disk has no room{where}. Free some space, and repeat the command."
    if isinstance(error, ModuleNotFoundError):
        return (
            f"This needs {error.name}, which is not installed. The gate's light install only scores and checks bundles."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {first_line(error)}. Set COMPRESS_DEBUG=1 to see where."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__

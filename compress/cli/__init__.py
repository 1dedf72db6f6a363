"""The command line: a file for each verb, with no logic. Heavy imports wait until a verb runs."""

import logging
import os
import sys

import typer

from compress.cli import (
    bench,
    check,
    distill,
    emulator,
    eval,
    export,
    inspect,
    predict,
    prune,
    quantize,
    recipes,
    report,
    run,
)
from compress.errors import CompressError, first_line

app = typer.Typer(
    help="Distil, prune and quantize a Transformer into a small, fast bundle.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for verb in (run, distill, prune, quantize, export, eval, bench, check, predict, inspect, report, recipes, emulator):
    app.command(verb.__name__.rpartition(".")[2])(verb.command)


def main() -> None:
    log = logging.getLogger("compress")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="compress")
    except Exception as error:
        if os.environ.get("COMPRESS_DEBUG"):
            raise
        log.error(f"Error: {_message(error)}")
        sys.exit(error.exit_code if isinstance(error, CompressError) else CompressError.exit_code)


def _message(error: Exception) -> str:
    if isinstance(error, CompressError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f"This needs {error.name}, which the gate's light install lacks. Use bundles, or install compress whole."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {first_line(error)}. Set COMPRESS_DEBUG=1 to see where."

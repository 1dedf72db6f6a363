"""The command line: a file for each verb, with no logic. Heavy imports wait until a verb runs."""

import logging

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
from compress.cli.failures import explained

app = typer.Typer(
    help="Distil, prune and quantize a Transformer into a small, fast bundle.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for verb in (run, distill, prune, quantize, export, eval, bench, check, predict, inspect, report, recipes, emulator):
    app.command(verb.__name__.rpartition(".")[2])(explained(verb.command))


def main() -> None:
    log = logging.getLogger("compress")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    app(prog_name="compress")

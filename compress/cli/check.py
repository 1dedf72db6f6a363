from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from compress.cli import options
from compress.cli.calling import call

Limit = float | None


@options.sharing(options.READING)
def command(
    candidate: options.Model,
    baseline: Annotated[str, Option(help="The model to compare with, or a file from eval --save.")],
    data: options.Data,
    max_drop: options.MaxDrop = None,
    metric: options.Metric = None,
    strict: Annotated[bool, Option("--strict", help="Hold the whole 95% interval to --max-drop.")] = False,
    min_agreement: Annotated[Limit, Option(help="The per cent of answers that must not change.")] = None,
    max_class_drop: Annotated[Limit, Option(help="Points of F1 that any one class may lose.")] = None,
    slice: Annotated[str | None, Option(help="A column, within each of whose values the drop is checked.")] = None,
    max_slice_drop: Annotated[Limit, Option(help="Points that a slice may lose.  [default: --max-drop]")] = None,
    max_size: Annotated[Limit, Option(help="In MB.")] = None,
    max_latency_ratio: Annotated[
        Limit, Option(help="Of the baseline's, in the same run: 0.5 is twice as fast.")
    ] = None,
    on: options.On = None,
    emulate: options.Emulate = None,
    show_text: Annotated[bool, Option("--show-text", help="Quote the rows that changed.")] = False,
    junit: Annotated[Path | None, Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[Path | None, Option(help="Write a Markdown summary here.")] = None,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Exit with 1 if a model has lost too much against a baseline."""
    if not call("check", locals(), "show_check").passed:
        raise Exit(1)

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.READING)
def command(
    model: options.Model,
    data: options.Data,
    metric: options.Metric = None,
    save: Annotated[Path | None, Option(help="Keep each row's result here, as a baseline for check.")] = None,
    overwrite: options.Overwrite = False,
    on: options.On = None,
    emulate: options.Emulate = None,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Score a model on labelled rows."""
    call("eval", locals(), "show_evaluation")

from typing import Any

from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.READING)
def command(
    model: options.Model,
    data: options.Data,
    metric: options.Metric = None,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Score a model on labelled rows."""
    call("eval", locals(), "show_evaluation")

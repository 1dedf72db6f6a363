from typing import Annotated

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


def command(
    model: options.Model,
    data: options.Data,
    metric: Annotated[choices.Metric, Option(help="In points, up to 100.")] = "accuracy",
    task: options.Task = None,
    text_column: options.TextColumn = None,
    pair_column: options.PairColumn = None,
    label_column: options.LabelColumn = None,
    no_labels: options.NoLabels = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled rows."""
    call("eval", locals(), "show_evaluation")

from typing import Annotated

from typer import Argument, Exit, Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


def command(
    model: Annotated[str, Argument(help="A Hugging Face id or folder, a checkpoint, or a recipe's .yaml file.")],
    out: options.Out,
    data: options.OptionalData = None,
    eval: options.Eval = None,
    max_drop: Annotated[float | None, Option(help="Points of the metric that may be lost.  [default: 1]")] = None,
    budget: options.Budget = None,
    metric: Annotated[choices.Metric | None, Option(help="What --max-drop is in.  [default: accuracy]")] = None,
    target: options.Target = "cpu",
    set: Annotated[list[str] | None, Option(help="Change a recipe's setting: KEY=VALUE. Repeatable.")] = None,
    seed: options.Seed = None,
    task: options.Task = None,
    text_column: options.TextColumn = None,
    pair_column: options.PairColumn = None,
    label_column: options.LabelColumn = None,
    no_labels: options.NoLabels = None,
    encoding: options.Encoding = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Find the fastest bundle within an accuracy limit, or follow a recipe."""
    if not call("run", locals(), "show_run").passed:
        raise Exit(1)

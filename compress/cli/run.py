from typing import Annotated, Any

from typer import Argument, Exit, Option

from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.READING)
def command(
    model: Annotated[str, Argument(help="A Hugging Face id or folder, a checkpoint, or a recipe's .yaml file.")],
    out: options.Out,
    data: options.OptionalTrainingData = None,
    eval: options.Eval = None,
    max_drop: options.MaxDrop = None,
    max_size: Annotated[float | None, Option(help="Find the most accurate bundle of at most this many MB.")] = None,
    max_latency: Annotated[float | None, Option(help="The same for the median milliseconds, on one thread.")] = None,
    budget: options.Budget = None,
    metric: options.Metric = None,
    target: options.Target = None,
    latency_table: options.LatencyTable = None,
    set: Annotated[list[str] | None, Option(help="Change a recipe's setting: KEY=VALUE. Repeatable.")] = None,
    languages: options.Languages = None,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Find the fastest bundle within an accuracy limit, or the most accurate that fits, or follow a recipe."""
    if not call("run", locals(), "show_run").passed:
        raise Exit(1)

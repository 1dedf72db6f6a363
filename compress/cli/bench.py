from typing import Annotated

from typer import Argument, Option

from compress.cli import options
from compress.cli.calling import call


def command(
    models: Annotated[list[str], Argument(help="The models to time.")],
    data: options.OptionalData = None,
    threads: Annotated[int, Option(help="Cores for each call.")] = 1,
    batch_size: Annotated[int, Option(help="For throughput.")] = 32,
    rows: Annotated[int, Option(help="How many rows to time.")] = 128,
    target: options.Target = "cpu",
    text_column: options.TextColumn = None,
    pair_column: options.PairColumn = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    """Time models side by side."""
    arguments = dict(locals())
    call("bench", arguments, "show_benchmark", *arguments.pop("models"))

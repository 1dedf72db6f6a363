from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.TEXTS)
def command(
    models: Annotated[list[str], Argument(help="The models to time.")],
    data: options.OptionalData = None,
    threads: Annotated[int, Option(help="Cores for each call.")] = 1,
    batch_size: Annotated[int, Option(help="For throughput.")] = 32,
    rows: Annotated[int | None, Option(help="How many rows to time.  [default: 128, or 8 if emulated]")] = None,
    target: options.Target = "cpu",
    on: options.On = None,
    emulate: options.Emulate = None,
    save_latency_table: Annotated[Path | None, Option(help="Write the first model's, for prune and run.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Time models side by side."""
    arguments = dict(locals())
    call("bench", arguments, "show_benchmark", *arguments.pop("models"))

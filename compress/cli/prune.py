from typing import Annotated, Any

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.LEARNING)
def command(
    model: options.Model,
    data: options.TrainingData,
    out: options.Out,
    speedup: Annotated[float | None, Option(help="How many times faster to be, on this CPU's INT8 kernels.")] = None,
    heads: Annotated[float | None, Option(help="The fraction of attention heads to remove.")] = None,
    ffn: Annotated[float | None, Option(help="The fraction of feed-forward neurons to remove.")] = None,
    hidden: Annotated[int | None, Option(help="The hidden width to keep.")] = None,
    head_size: Annotated[int | None, Option(help="The size of attention head to keep.")] = None,
    merge: Annotated[float | None, Option(help="The fraction of an image's tokens to merge into others.")] = None,
    sparsity: Annotated[float | None, Option(help="The fraction of weights to zero. It shrinks the download.")] = None,
    pattern: Annotated[choices.Pattern | None, Option(help="Where zeros may fall.  [default: unstructured]")] = None,
    target: options.Target = None,
    latency_table: options.LatencyTable = None,
    budget: options.Budget = None,
    eval: options.Eval = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Remove heads, neurons, width, tokens or weights. With --budget, train between steps."""
    call("prune", locals(), "show_written")

from typing import Annotated

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


def command(
    model: options.Model,
    data: options.Data,
    out: options.Out,
    speedup: Annotated[float | None, Option(help="How many times faster to be, on this CPU's INT8 kernels.")] = None,
    heads: Annotated[float | None, Option(help="The fraction of attention heads to remove.")] = None,
    ffn: Annotated[float | None, Option(help="The fraction of feed-forward neurons to remove.")] = None,
    hidden: Annotated[int | None, Option(help="The hidden width to keep.")] = None,
    sparsity: Annotated[float | None, Option(help="The fraction of weights to zero. It shrinks the download.")] = None,
    pattern: Annotated[choices.Pattern | None, Option(help="Where zeros may fall.  [default: unstructured]")] = None,
    budget: options.Budget = None,
    eval: options.Eval = None,
    seed: options.Seed = None,
    learning_rate: options.LearningRate = None,
    batch_tokens: options.BatchTokens = None,
    accumulate: options.Accumulate = None,
    precision: options.Precision = None,
    task: options.Task = None,
    text_column: options.TextColumn = None,
    pair_column: options.PairColumn = None,
    label_column: options.LabelColumn = None,
    no_labels: options.NoLabels = None,
    encoding: options.Encoding = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Remove heads, neurons, width or weights. With --budget, train between steps."""
    call("prune", locals(), "show_written")

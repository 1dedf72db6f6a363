from typing import Annotated

from typer import Option

from compress.cli import options
from compress.cli.calling import call


def command(
    model: options.Model,
    data: options.Data,
    out: options.Out,
    student: Annotated[
        str | None, Option(help="A shape, such as layers=4,hidden=312, or a model.  [default: the pruned teacher]")
    ] = None,
    budget: options.Budget = None,
    steps: options.Steps = None,
    eval: options.Eval = None,
    temperature: Annotated[float | None, Option(help="Softens the teacher's probabilities.  [default: 2]")] = None,
    logit_weight: Annotated[float | None, Option(help="Of the loss on probabilities.  [default: 1]")] = None,
    hidden_weight: Annotated[float | None, Option(help="Of the loss on hidden states.  [default: 8]")] = None,
    attention_weight: Annotated[float | None, Option(help="Of the loss on attention.  [default: 0]")] = None,
    label_weight: Annotated[float | None, Option(help="Of the loss on the data's labels.  [default: 0]")] = None,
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
    """Train a smaller student to answer as the model does."""
    call("distill", locals(), "show_written")

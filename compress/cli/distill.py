from typing import Annotated, Any

from typer import Option

from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.LEARNING)
def command(
    model: options.Model,
    data: options.TrainingData,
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
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Train a smaller student to answer as the model does."""
    call("distill", locals(), "show_written")

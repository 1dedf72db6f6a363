from typing import Annotated

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


def command(
    model: options.Model,
    out: options.Out,
    data: options.OptionalData = None,
    method: Annotated[choices.Method, Option(help="static and qat need --data.")] = "dynamic",
    target: options.Target = "cpu",
    calibration: Annotated[choices.Calibration | None, Option(help="For static and qat.  [default: minmax]")] = None,
    rows: Annotated[int | None, Option(help="How many rows to calibrate on.  [default: 128]")] = None,
    smoothing: Annotated[float | None, Option(help="Of outlier channels, from 0 to 1.  [default: 0.7]")] = None,
    budget: options.Budget = None,
    steps: options.Steps = None,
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
    """Write an INT8 bundle, or an FP16 one for --target cuda."""
    call("quantize", locals(), "show_written")

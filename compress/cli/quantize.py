from typing import Annotated, Any

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.LEARNING)
def command(
    model: options.Model,
    out: options.Out,
    data: options.OptionalData = None,
    method: Annotated[choices.Method, Option(help="mixed, static and qat need --data.")] = "dynamic",
    target: options.Target = "cpu",
    calibration: Annotated[choices.Calibration | None, Option(help="For static and qat.  [default: minmax]")] = None,
    rows: Annotated[int | None, Option(help="How many rows to calibrate on.  [default: 128]")] = None,
    smoothing: Annotated[float | None, Option(help="Of outlier channels, from 0 to 1.  [default: 0.7]")] = None,
    word_bits: Annotated[int | None, Option(help="4 halves an encoder's word table.  [default: 8]")] = None,
    budget: options.Budget = None,
    steps: options.Steps = None,
    eval: options.Eval = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Write an INT8 or int4 bundle, or an FP16 one for --target cuda."""
    call("quantize", locals(), "show_written")

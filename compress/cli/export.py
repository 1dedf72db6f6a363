from typing import Annotated

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


def command(
    model: options.Model,
    out: options.Out,
    format: Annotated[choices.Format, Option(help="onnx is a bundle.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Quantize the TorchScript model.")] = False,
    standard: Annotated[bool, Option("--standard", help="Use standard ONNX operators only.")] = False,
    task: options.Task = None,
    prefix: options.Prefix = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a float bundle, TorchScript, or Optimum's layout."""
    call("export", locals(), "show_written")

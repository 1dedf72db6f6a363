from typing import Annotated, Any

from typer import Option

from compress import choices
from compress.cli import options
from compress.cli.calling import call


@options.sharing(options.READING)
def command(
    model: options.Model,
    out: options.Out,
    format: Annotated[choices.Format, Option(help="onnx is a bundle.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Quantize the TorchScript model.")] = False,
    standard: Annotated[bool, Option("--standard", help="Use standard ONNX operators only.")] = False,
    data: options.OptionalData = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Write a float bundle, TorchScript, Optimum's layout or a phone file."""
    call("export", locals(), "show_written")

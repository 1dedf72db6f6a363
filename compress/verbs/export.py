from pathlib import Path
from typing import Any, get_args

from compress.choices import Format, Task
from compress.errors import InputError
from compress.folders import Output
from compress.results import Written
from compress.settings import unknown
from compress.sources import Model, Source
from compress.verbs.arguments import recipe_from


def export(
    model: Model,
    *,
    out: str | Path,
    format: Format = "onnx",
    int8: bool = False,
    standard: bool = False,
    task: Task | None = None,
    prefix: str | None = None,
    tokenizer: Any = None,
    example_inputs: Any = None,
    overwrite: bool = False,
) -> Written:
    """Write a bundle, a TorchScript folder or a folder that Optimum loads.

    `int8` is for TorchScript. `standard` leaves out ONNX Runtime's own operators, for other engines.
    """
    recipe_from({"task": task})
    if format not in get_args(Format):
        raise InputError(f"Exporting: {unknown('format', format, list(get_args(Format)))}")
    if int8 and format != "torchscript":
        raise InputError("--int8 is for TorchScript. For ONNX, use compress quantize.")
    source, output = (
        Source(model, tokenizer, task=task, prefix=prefix, example_inputs=example_inputs),
        Output(out, overwrite),
    )
    if standard and not source.is_trainable and source.kind != "module":
        raise InputError(f"{source.name} is already exported. For --standard, give the model that it was made from.")

    from compress.verbs.outcome import Baseline

    baseline = Baseline.of(source.predictor(), source.examples)
    with output.writing() as folder:
        if format == "torchscript":
            from compress.exporting.torchscript import write_torchscript

            write_torchscript(source.checkpoint, folder, int8)
        elif format == "optimum":
            from compress.exporting.optimum import write_optimum

            write_optimum(source.exported(fused=not standard), folder)
        else:
            source.exported(fused=not standard).save(folder)
        return baseline.check(output, zipped=False)

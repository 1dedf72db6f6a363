from pathlib import Path
from typing import Any, Unpack, get_args

from compress.choices import Format
from compress.errors import InputError
from compress.folders import Output
from compress.results import Written
from compress.settings import unknown
from compress.sources import Model
from compress.verbs.arguments import Data, Reading, recipe_from, source_of


def export(
    model: Model,
    *,
    out: str | Path,
    format: Format = "onnx",
    int8: bool = False,
    standard: bool = False,
    data: Data | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Reading],
) -> Written:
    """Write a bundle, a TorchScript folder, a folder that Optimum loads, a phone file or a static site.

    `int8` is for TorchScript. `standard` leaves out ONNX Runtime's own operators, for other engines.
    The result is compared with its source on `data`. A phone file is refused if its tokenizer changes an answer there.
    """
    recipe = recipe_from(options)
    if format not in get_args(Format):
        raise InputError(f"Exporting: {unknown('format', format, list(get_args(Format)))}")
    if int8 and format != "torchscript":
        raise InputError("--int8 is for TorchScript. For ONNX, use compress quantize.")
    source, output = source_of(model, tokenizer, recipe, options), Output(out, overwrite)
    if standard and not (source.is_trainable or source.is_traced) and source.kind != "module":
        raise InputError(f"{source.name} is already exported. For --standard, give the model that it was made from.")
    if format == "mobile":
        from compress.verbs.export_mobile import export_mobile

        return export_mobile(source, output, data, recipe, fused=not standard)

    from compress.verbs.inputs import read_judging
    from compress.verbs.outcome import Baseline

    given = source.examples if data is None else read_judging(data, recipe, source.described)
    baseline = Baseline.of(source.predictor(), given)
    with output.writing() as folder:
        if format == "torchscript":
            from compress.shipping.torchscript import write_torchscript

            write_torchscript(source.checkpoint, folder, int8)
        elif format == "optimum":
            from compress.shipping.optimum import write_optimum

            write_optimum(source.exported(fused=not standard), folder)
        elif format == "web":
            from compress.shipping.web import write_web

            write_web(source.exported(fused=not standard), folder)
        else:
            source.exported(fused=not standard).save(folder)
        return baseline.check(output, zipped=False)

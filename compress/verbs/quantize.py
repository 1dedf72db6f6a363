from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Calibration, Method, Target
from compress.data.opening import check_exists
from compress.distillation.team import led_by_rank_zero
from compress.errors import InputError
from compress.folders import Output
from compress.results import Written
from compress.settings import Quantize, checking
from compress.sources import Model
from compress.verbs.arguments import Data, Duration, Learning, given, recipe_from, source_of, start_clock

# After training, qat exports and checks the model again: this, and as long as getting ready took.
WRAPPING_UP_SECONDS = 10


@led_by_rank_zero
def quantize(
    model: Model,
    data: Data | None = None,
    *,
    out: str | Path,
    method: Method = "dynamic",
    target: Target = "cpu",
    calibration: Calibration | None = None,
    rows: int | None = None,
    smoothing: float | None = None,
    word_bits: int | None = None,
    budget: Duration | None = None,
    steps: int | None = None,
    eval: Data | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Learning],
) -> Written:
    """Write an INT8 or int4 bundle, or for the cuda target an FP16 one. Methods that fix ranges need data."""
    clock, recipe, output = start_clock(budget, steps), recipe_from(options), Output(out, overwrite)
    with checking("Quantizing"):
        tuning = given({"calibration": calibration, "rows": rows, "smoothing": smoothing, "steps": steps})
        tuning |= given({"word_bits": word_bits, "learning_rate": options.get("learning_rate")})
        settings = Quantize(method=method, target=target, **tuning)
    if data is None and options.get("example_inputs") is None and not settings.is_dynamic:
        raise InputError(f"--method {method} needs --data, to measure the activations' ranges on.")
    if method != "qat" and (budget is not None or steps is not None):
        raise InputError("--budget and --steps are for --method qat. The other methods do no training.")
    check_exists(data, eval)

    from compress.quantization import stage
    from compress.tasks import task_of
    from compress.verbs.inputs import read_judging, read_training, without
    from compress.verbs.outcome import Baseline

    source = source_of(model, tokenizer, recipe, options, clock)
    in_torch = method in ("qat", "int4")
    if method == "int4":
        from compress.quantization.four_bits import load_gptq

        load_gptq()
    if source.kind == "module" and in_torch:
        source = replace(source, task=source.checkpoint.interface.task)
    interface = source.checkpoint.interface if in_torch or recipe.languages else source.interface
    judged = None if eval is None else read_judging(eval, recipe, interface)
    examples = source.examples if data is None else without(read_training(data, recipe, interface), judged)
    with output.writing() as folder:
        if source.is_trainable:
            from compress.exporting.tracing import to_onnx
            from compress.verbs.languages import for_languages

            checkpoint = for_languages(source.checkpoint, recipe, examples)
            exported = to_onnx(checkpoint, settings.is_fused)
        else:
            exported = source.exported()
        if exported.precision != "fp32":
            raise InputError(f"{source.name} is already {exported.precision}. Give the float model that it came from.")
        baseline = Baseline.of((source if recipe.languages else exported).predictor(), examples, judged)
        examples = examples or task_of(interface).own_examples()
        if in_torch:
            from compress.search.bundling import bundle_student
            from compress.search.job import working

            until = clock.budget - clock.spent - WRAPPING_UP_SECONDS
            with working(output, checkpoint, examples, recipe, clock, clock.budget, settings) as job:
                if settings.is_fused:
                    job.exported_teacher = exported
                quantized, layers = bundle_student(job, settings, until)
        else:
            clock.say("Measuring each layer's error" if target != "cuda" else "Converting to FP16")
            quantized, layers = stage.quantize(exported, examples, settings)
        quantized.save(folder)
        return baseline.check(output).model_copy(update={"layers": layers})

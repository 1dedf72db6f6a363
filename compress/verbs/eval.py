from pathlib import Path
from typing import Any, Unpack

from compress.choices import Emulated, Metric
from compress.data.opening import check_exists
from compress.devices.emulator import COUNTED_ROWS, count_instructions
from compress.devices.placing import Bundles, placed
from compress.errors import CompressError, InputError
from compress.files import OutputFile
from compress.gate.baseline import FORMAT, StoredBaseline
from compress.measure.comparison import Reference, is_finite
from compress.results import Evaluation
from compress.sources import Model
from compress.tasks import task_of
from compress.verbs.arguments import Data, Reading, recipe_from, source_of
from compress.verbs.inputs import read_judging


def eval(
    model: Model,
    data: Data,
    *,
    metric: Metric | None = None,
    save: str | Path | None = None,
    overwrite: bool = False,
    on: str | None = None,
    emulate: Emulated | None = None,
    tokenizer: Any = None,
    **options: Unpack[Reading],
) -> Evaluation:
    """Score a model on labelled rows, here, `on` a device or emulated. `save` keeps a baseline for `check`."""
    recipe = recipe_from({"metric": metric, **options})
    baseline_file = None if save is None else OutputFile(save, FORMAT, overwrite)
    check_exists(data)
    source = source_of(model, tokenizer, recipe, options)
    predictor = source.predictor()
    task, examples = task_of(predictor), read_judging(data, recipe, predictor)
    if examples.labels is None and save is None:
        raise InputError(
            "A model of plain tensors has no score. Use check."
            if task.kind == "tensors"
            else "A score needs labels, and the data has none. Add a column 'label', or use --label-column."
        )
    with Bundles() as bundles:
        with placed(lambda: bundles.of(source), predictor, task.inputs(examples), on, emulate) as there:
            seen = Reference.of(there.model, examples, metric)
        if not is_finite(seen.outputs):
            raise CompressError(f"{source.name} gives NaN or infinite outputs, so it has no score.")
        millions = None
        if emulate:
            counted = task.inputs(examples.sample(COUNTED_ROWS))
            (millions,) = count_instructions(emulate, [bundles.of(source)], counted, task.call_options(examples))
    names = () if examples.labels is None else task.metrics_for(examples)
    scores = {name: task.sheet(name, seen.outputs, examples).score for name in names}
    if baseline_file is not None:
        baseline_file.write(StoredBaseline.of(seen).model_dump_json(indent=2) + "\n")
    return Evaluation(
        model=source.name,
        measured_on=there.where,
        million_instructions=millions,
        metric=seen.metric,
        score=scores.get(seen.metric),
        examples=len(examples.units),
        macro_f1=scores.get("macro-f1"),
        other_scores={name: score for name, score in scores.items() if name != seen.metric},
        truncated=seen.outputs["truncated"].sum(),
    )

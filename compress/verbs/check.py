from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Emulated, Metric
from compress.data.opening import check_exists
from compress.devices.placing import Bundles, placed, reach
from compress.errors import InputError
from compress.files import OutputFile
from compress.gate import formats, rows
from compress.gate.baseline import read_baseline
from compress.gate.limits import Limits, accuracy_outcomes, at_most, slice_outcomes
from compress.measure.comparison import Reference
from compress.measure.footprint import folder_bytes, median_seconds
from compress.results import Check
from compress.settings import checking
from compress.sources import Model, Source
from compress.tasks import task_of
from compress.tasks.task import Described
from compress.verbs.arguments import Data, Reading, given, recipe_from, source_of
from compress.verbs.inputs import read_judging
from edge_runtime.text import Text

TIMED_ROWS = 96


def check(
    candidate: Model,
    baseline: Model,
    data: Data,
    *,
    max_drop: float | None = None,
    metric: Metric | None = None,
    strict: bool = False,
    min_agreement: float | None = None,
    max_class_drop: float | None = None,
    slice: str | None = None,
    max_slice_drop: float | None = None,
    max_size: float | None = None,
    max_latency_ratio: float | None = None,
    on: str | None = None,
    emulate: Emulated | None = None,
    show_text: bool = False,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
    tokenizer: Any = None,
    **options: Unpack[Reading],
) -> Check:
    """Compare a candidate with a baseline on the same rows. The baseline is a model, or a file from `eval(save=)`."""
    chosen = {name: value for name, value in given(locals()).items() if name in Limits.model_fields}
    with checking("Limits"):
        limits = Limits(**chosen)
    recipe = recipe_from({"metric": metric, **options})
    writers = [(junit, formats.as_junit), (markdown, formats.as_markdown)]
    files = [(OutputFile(path, formats.MARK, overwrite=True), form) for path, form in writers if path is not None]
    check_exists(data)
    is_stored = isinstance(baseline, str | Path) and (Path(baseline).is_file() or Path(baseline).suffix == ".json")
    stored = read_baseline(Path(baseline)) if is_stored and Path(baseline).suffix != ".onnx" else None
    _check_limits(limits, slice, stored is not None, emulate)
    source = source_of(candidate, tokenizer, recipe, options)
    model = source.predictor()
    original = source_of(baseline, tokenizer, recipe, options)
    # A model from the hub does not know the prefix that its bundle was given.
    if original.kind in ("transformers", "live") and "prefix" in model.settings:
        original = Source(baseline, tokenizer, task=model.task, prefix=model.settings["prefix"])
    if original.kind == "module" and "forward" in model.settings:
        original = replace(original, task=model.task, labels=model.labels or None, prefix=model.settings.get("prefix"))
    theirs = stored or original.predictor()
    _check_alike(model, theirs)
    examples = read_judging(data, recipe, theirs, slice)
    if examples.labels is None and (strict or slice):
        raise InputError("--strict and --slice need labels, and the data has none.")
    task = task_of(model)
    reference = stored.reference(examples, metric) if stored else Reference.of(theirs, examples, metric)  # type: ignore[arg-type]
    with Bundles() as bundles:
        with placed(lambda: bundles.of(source), model, task.inputs(examples), on, emulate) as there:
            outputs = task.in_the_order_of(theirs.labels, task.observe(there.model, examples, reference.outputs))
        comparison = reference.compare(outputs)
        outcomes = list(accuracy_outcomes(comparison, limits, task.advisory))
        parts = rows.slices(reference, outputs) if slice and comparison.finite else []
        outcomes += slice_outcomes(parts, limits) if parts else []
        if limits.max_size is not None:
            folder = Path(source.model) if source.kind in ("torchscript", "mobile") else bundles.of(source)
            outcomes.append(at_most("size", folder_bytes(folder) / 1e6, limits.max_size, " MB"))
        if limits.max_latency_ratio is not None:
            both, texts = [bundles.of(source), bundles.of(original)], task.to_time(examples, TIMED_ROWS)
            ratio = _latency_ratio(both, texts, task.call_options(examples), on)
            outcomes.append(at_most("latency", ratio, limits.max_latency_ratio, " times the baseline's"))
    result = Check(
        passed=all(outcome.passed for outcome in outcomes),
        candidate=source.name,
        baseline=original.name,
        measured_on=there.where,
        comparison=comparison,
        outcomes=outcomes,
        slices=parts,
        changed=rows.changed_rows(reference, outputs, show_text) if comparison.finite else [],
    )
    for file, form in files:
        file.write(form(result))
    return result


def _check_limits(limits: Limits, slice: str | None, is_stored: bool, emulate: str | None) -> None:
    if limits.max_slice_drop is not None and slice is None:
        raise InputError("--max-slice-drop needs the column to slice by. Add --slice COLUMN.")
    if limits.max_latency_ratio is not None and is_stored:
        raise InputError(
            "A latency limit compares two models in one run, and a stored baseline is not one. Give its bundle."
        )
    if limits.max_latency_ratio is not None and emulate:
        raise InputError(
            "An emulated CPU gives no times, so it cannot hold a latency limit. Use --on, or this machine."
        )


def _check_alike(ours: Described, theirs: Described) -> None:
    if ours.task != theirs.task:
        raise InputError(
            f"The candidate does {ours.task} and the baseline {theirs.task}. Use --task if both can do one."
        )
    if ours.settings.get("dimensions") != theirs.settings.get("dimensions"):
        raise InputError("The candidate's vectors are of another size than the baseline's. Score each with eval.")
    if len(theirs.labels) > 1 and sorted(map(str.casefold, ours.labels)) != sorted(map(str.casefold, theirs.labels)):
        listed = (", ".join(model.labels[:20]) for model in (ours, theirs))
        raise InputError("The candidate's labels ({}) are not the baseline's ({}).".format(*listed))


def _latency_ratio(bundles: list[Path], texts: list[Text], options: dict[str, Any], on: str | None) -> float:
    with reach(on) as device:
        ours, theirs = device.call(median_seconds, list(map(device.put, bundles)), texts, options)
    return ours / theirs

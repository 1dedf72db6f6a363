from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Metric, Target
from compress.data.opening import check_exists
from compress.distillation.team import led_by_rank_zero
from compress.errors import InputError
from compress.folders import Output
from compress.measure.machine import cpu_name
from compress.pruning.latency_table import read_latency_table
from compress.recipe import SUFFIXES, Recipe, override, read_fields, refuse_programs
from compress.results import Run
from compress.settings import Quantize
from compress.sources import Model, Source
from compress.sources.kinds import unwrapped
from compress.verbs.arguments import DEFAULT_BUDGET, Data, Duration, Learning, recipe_from, source_of, start_clock


@led_by_rank_zero
def run(
    model: Model,
    data: Data | None = None,
    *,
    out: str | Path,
    eval: Data | None = None,
    max_drop: float | None = None,
    max_size: float | None = None,
    max_latency: float | None = None,
    budget: Duration | None = None,
    metric: Metric | None = None,
    target: Target | None = None,
    latency_table: str | Path | None = None,
    set: Sequence[str] | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Learning],
) -> Run:
    """Search for the fastest bundle within `max_drop` and `budget`, or follow a recipe's stages and judge the result.

    Given `max_size` in MB or `max_latency` in milliseconds, it searches for the most accurate bundle that fits.
    `model` may be a recipe's YAML file, which the other arguments and the `KEY=VALUE` items of `set` override.
    """
    from_recipe = isinstance(model, str | Path) and Path(model).suffix.lower() in SUFFIXES
    fields = read_fields(Path(model)) if from_recipe else {"model": _as_path(model)}
    if any(item.startswith("model=") for item in set or ()):
        fields.pop("revision", None)
    override(fields, set or ())
    if from_recipe:
        refuse_programs(Path(model), fields, set or ())
    flags: dict[str, Any] = {
        "data": _as_path(data),
        "eval": _as_path(eval),
        "max_drop": max_drop,
        "max_size": max_size,
        "max_latency": max_latency,
        "budget": budget,
        "metric": metric,
    }
    flags |= {"target": target, "latency_table": read_latency_table(latency_table)}
    recipe = recipe_from(flags | dict(options), fields, str(model) if from_recipe else "Settings")
    model = recipe.model if from_recipe else model
    data, held = recipe.data if data is None else data, recipe.eval if eval is None else eval
    _check(recipe, model, data)
    check_exists(data, held)
    clock = start_clock(recipe.budget or DEFAULT_BUDGET if recipe.stages is None else None)
    assert data is not None
    return _run(
        source_of(model, tokenizer, recipe, options, clock),
        data,
        held,
        recipe,
        Output(out, overwrite),
    )


def _as_path(value: Any) -> str | None:
    value = unwrapped(value)
    return str(value) if isinstance(value, str | Path) else None


def _check(recipe: Recipe, model: Model, data: Data | None) -> None:
    if model is None:
        raise InputError("The recipe names no model. Add one, or give it with --set model=NAME.")
    if data is None:
        raise InputError("run needs example inputs. Give a file of them with --data.")
    if recipe.target == "cuda":
        raise InputError("run searches by CPU latency. For a GPU, use: compress quantize CHECKPOINT --target cuda")
    if recipe.stages is None and recipe.max_latency and recipe.latency_table and recipe.latency_table.cpu != cpu_name():
        raise InputError("--max-latency is timed on this machine, so it cannot go with another CPU's latency table.")
    if recipe.stages is not None and recipe.budget is not None:
        raise InputError("A recipe with stages takes as long as their steps do. Leave out the budget, or the stages.")


def _run(source: Source, data: Data, held: Data | None, recipe: Recipe, output: Output) -> Run:
    original, clock = source.checkpoint, source.clock

    from compress.search import descent, fitting, goal, plans
    from compress.search.bundling import bundle_student
    from compress.search.finishing import finish
    from compress.search.job import working
    from compress.search.judging import Judge
    from compress.search.splitting import split
    from compress.verbs.inputs import read_judging, read_training
    from compress.verbs.languages import for_languages_if_safe

    examples = read_training(data, recipe, original.interface)
    judged = None if held is None else read_judging(held, recipe, original.interface)
    rows = split(examples, judged, original, recipe, clock.budget)
    teacher = for_languages_if_safe(original, recipe, rows.train, rows.judged)
    if source.kind == "transformers":
        recipe = recipe.model_copy(update={"revision": source.location.revision})
    with output.writing(), working(output, teacher, rows.train, recipe, clock, rows.judged.digest()) as job:
        job.typical = rows.judged
        if recipe.stages is None:
            job.quantization = job.quantizing_pruned()
            judge = Judge(job, rows, original)
            (fitting if recipe.must_fit else descent).search(job, judge)
            chosen = goal.best(job.state.candidates, recipe)
            return finish(job, judge, chosen, job.quantization if chosen.stages else job.quantizing("dynamic"), output)
        quantize = next((stage for stage in recipe.stages if isinstance(stage, Quantize)), None)
        if quantize is not None and recipe.target != "cpu":
            quantize = quantize.model_copy(update={"target": recipe.target})
        job.quantization = quantize or job.quantization
        plans.follow(job, [stage for stage in recipe.stages if not isinstance(stage, Quantize)])
        judge = Judge(job, rows, original)
        job.state.candidates = [judge.assess("Recipe", bundle_student(job, quantize))]
        return finish(job, judge, job.state.candidates[0], quantize, output)

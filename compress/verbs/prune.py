import math
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Pattern, Target
from compress.data.opening import check_exists
from compress.distillation.team import led_by_rank_zero
from compress.errors import InputError
from compress.folders import Output
from compress.pruning.latency_table import read_latency_table
from compress.results import Written
from compress.settings import Prune, checking
from compress.sources import Model
from compress.verbs.arguments import Data, Duration, Learning, given, recipe_from, source_of, start_clock


@led_by_rank_zero
def prune(
    model: Model,
    data: Data,
    *,
    out: str | Path,
    speedup: float | None = None,
    heads: float | None = None,
    ffn: float | None = None,
    hidden: int | None = None,
    head_size: int | None = None,
    merge: float | None = None,
    sparsity: float | None = None,
    pattern: Pattern | None = None,
    target: Target | None = None,
    latency_table: str | Path | None = None,
    budget: Duration | None = None,
    eval: Data | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Learning],
) -> Written:
    """Remove heads, neurons, width, tokens or single weights, and write a checkpoint. A budget adds training."""
    clock, output = start_clock(budget), Output(out, overwrite)
    recipe = recipe_from({"target": target, "latency_table": read_latency_table(latency_table), **options})
    if speedup is not None and target == "cuda":
        raise InputError("--speedup is priced by a CPU's kernels. For a GPU, give --heads, --ffn or --hidden.")
    fraction = 0.5 if sparsity is None and pattern == "2:4" else sparsity or None
    zeros = given({"fraction": fraction, "pattern": pattern}) or None
    sizes = {"heads": heads, "ffn": ffn, "hidden": hidden, "head_size": head_size}
    aims = given({"speedup": speedup, **sizes, "merge": merge, "sparsity": zeros})
    with checking("Pruning"):
        aim = Prune.model_validate(aims) if aims or recipe.languages is None else None
    check_exists(data, eval)

    from compress.search import plans
    from compress.search.job import Job
    from compress.verbs.training import write_checkpoint

    def plan(job: Job, until: float) -> None:
        if aim is None or math.isinf(until):
            plans.follow(job, [] if aim is None else [aim])
        else:
            plans.prune_gradually(job, aim, until)

    return write_checkpoint(
        source_of(model, tokenizer, recipe, options, clock),
        data,
        eval,
        recipe,
        output,
        plan,
        aim,
    )

import math
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Pattern
from compress.distillation.team import led_by_rank_zero
from compress.folders import Output
from compress.results import Written
from compress.settings import Prune, checking
from compress.sources import Model, Source
from compress.verbs.arguments import Data, Duration, Learning, given, recipe_from, start_clock
from compress.verbs.inputs import check_exists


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
    sparsity: float | None = None,
    pattern: Pattern | None = None,
    budget: Duration | None = None,
    eval: Data | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Learning],
) -> Written:
    """Remove heads, neurons, width or single weights, and write a checkpoint. With a budget, train between steps."""
    clock, recipe, output = start_clock(budget), recipe_from(options), Output(out, overwrite)
    fraction = 0.5 if sparsity is None and pattern == "2:4" else sparsity or None
    zeros = given({"fraction": fraction, "pattern": pattern}) or None
    with checking("Pruning"):
        aim = Prune.model_validate(
            {"speedup": speedup, "heads": heads, "ffn": ffn, "hidden": hidden, "sparsity": zeros}
        )
    check_exists(data, eval)

    from compress.search import plans
    from compress.search.job import Job
    from compress.verbs.training import write_checkpoint

    def plan(job: Job, until: float) -> None:
        if math.isinf(until):
            plans.follow(job, [aim])
        else:
            plans.prune_gradually(job, aim, until)

    return write_checkpoint(Source(model, tokenizer, clock=clock), data, eval, recipe, output, plan, aim)

import math
from pathlib import Path
from typing import Any, Unpack

from compress.data.opening import check_exists
from compress.distillation.team import led_by_rank_zero
from compress.folders import Output
from compress.results import Written
from compress.settings import parse_student
from compress.sources import Model
from compress.verbs.arguments import DEFAULT_BUDGET, Data, Duration, Learning, recipe_from, source_of, start_clock


@led_by_rank_zero
def distill(
    model: Model,
    data: Data,
    *,
    out: str | Path,
    student: str | Path | None = None,
    budget: Duration | None = None,
    steps: int | None = None,
    eval: Data | None = None,
    tokenizer: Any = None,
    overwrite: bool = False,
    **options: Unpack[Learning],
) -> Written:
    """Train a student to answer as the model does, and write it as a checkpoint.

    The student is a shape such as `layers=4,hidden=312`, a pretrained model, or by default the pruned teacher.
    """
    clock = start_clock(DEFAULT_BUDGET if budget is None and steps is None else budget, steps)
    recipe, output = recipe_from(options), Output(out, overwrite)
    chosen = None if student is None else parse_student(str(getattr(student, "path", student)))
    check_exists(data, eval)

    from compress.search import plans
    from compress.search.job import Job
    from compress.verbs.training import write_checkpoint

    def plan(job: Job, until: float) -> None:
        plans.teach(job, chosen or plans.default_student(job.teacher.model.architecture), steps or math.inf, until)

    return write_checkpoint(
        source_of(model, tokenizer, recipe, options, clock),
        data,
        eval,
        recipe,
        output,
        plan,
        chosen,
        steps,
    )

"""Jobs whose stages are known beforehand. Each skips what a resumed job has already done."""

import math
from collections.abc import Sequence

from compress.model.architecture import Architecture
from compress.search.job import Job
from compress.settings import Distill, Prune, Shape, Sparsity, Student

# Each round of gradual pruning keeps at least this share of what the last one left.
GENTLEST_CUT = 0.6
MOST_ROUNDS = 4
# A round is only worth its pruning time if training then runs this many times as long.
TRAINING_PER_PRUNING = 2
# The last round trains at the size that is kept, so it gets this many shares of the time to the others' one.
LAST_ROUND_SHARES = 3
WIDTH_STEP = 32


def follow(job: Job, stages: Sequence[Student | Prune | Distill]) -> None:
    for stage in stages:
        if isinstance(stage, Prune):
            job.check_aim(stage)
    for stage in stages[len(job.state.history) :]:
        if isinstance(stage, Student):
            job.start_student(stage)
        elif isinstance(stage, Prune):
            job.prune(stage)
        else:
            job.distill(stage.steps, lessons=stage.lessons)


def teach(job: Job, start: Student | Prune, steps: float, until: float) -> None:
    """Make a student in one go, then train it."""
    follow(job, [start])
    if len(job.state.history) == 1:
        job.distill(steps, until)


def prune_gradually(job: Job, aim: Prune, until: float) -> None:
    """Approach the aim in rounds of pruning and training. A tight budget goes straight to it."""
    job.check_aim(aim)
    history, sizes = job.state.history, job.teacher.model.architecture
    planned = min(max(math.ceil(math.log(_share_kept(aim, sizes), GENTLEST_CUT) - 1e-9), 2), MOST_ROUNDS)
    while True:
        prunings = [record for record in history if isinstance(record.stage, Prune)]
        arrived = bool(prunings) and prunings[-1].stage == aim
        untrained = bool(history) and isinstance(history[-1].stage, Prune)
        if untrained and job.clock.spent < until and (arrived or _has_time(job, prunings[-1].seconds, until)):
            shares = 1 if arrived else planned - len(prunings) + LAST_ROUND_SHARES
            job.distill(until=job.clock.spent + (until - job.clock.spent) / shares)
        if arrived:
            return
        hurried = bool(prunings) and not _has_time(job, prunings[-1].seconds, until)
        progress = (len(prunings) + 1) / planned
        job.prune(aim if hurried or progress >= 1 else _part_way(aim, progress))


def default_student(sizes: Architecture) -> Prune | Student:
    """Half the width, and about a fifth of the arithmetic. For a model that writes, a decoder of half the depth."""
    if sizes.is_causal:
        return Student(shape=Shape(layers=math.ceil(len(sizes.layers) / 2)))
    return Prune(heads=0.35, ffn=0.65, hidden=round_width(sizes.hidden / 2))


def round_width(width: float) -> int:
    step = WIDTH_STEP if width >= 2 * WIDTH_STEP else 4
    return max(round(width / step), 1) * step


def _has_time(job: Job, pruning_seconds: float, until: float) -> bool:
    return until - job.clock.spent > 2 * (1 + TRAINING_PER_PRUNING) * pruning_seconds


def _share_kept(aim: Prune, sizes: Architecture) -> float:
    removed = max(aim.heads or 0, aim.ffn or 0, aim.sparsity.fraction if aim.sparsity else 0)
    return max(min((1 - removed) * (aim.hidden or sizes.hidden) / sizes.hidden, 1 / (aim.speedup or 1)), 0.01)


def _part_way(aim: Prune, progress: float) -> Prune:
    """Each round keeps the same share of the last. The width changes once, as every rotation costs a little."""

    def fraction(removed: float) -> float:
        return 1 - max(1 - removed, 0.01) ** progress if removed else 0

    sparsity = aim.sparsity and Sparsity(fraction=fraction(aim.sparsity.fraction), pattern=aim.sparsity.pattern)
    return aim.model_copy(
        update={
            "speedup": aim.speedup and aim.speedup**progress,
            "heads": aim.heads and min(fraction(aim.heads), aim.heads),
            "ffn": aim.ffn and min(fraction(aim.ffn), aim.ffn),
            "merge": aim.merge and aim.merge * progress,
            "sparsity": sparsity,
        }
    )

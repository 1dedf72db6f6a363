"""The search: prune while the bundle has accuracy to spare, and train while it has not.

Every choice follows from the job's saved state, so an interrupted search simply goes on.
"""

import shutil
from collections.abc import Sequence

from compress.results import Candidate
from compress.search.bundling import bundle_student
from compress.search.job import Job
from compress.search.judging import Judge
from compress.search.plans import round_width
from compress.settings import Prune, Quantize

FIRST_SPEEDUP = 2.0
# Smaller cuts are not worth a round, and larger ones lose more than training wins back.
SMALLEST_CUT, LARGEST_CUT = 1.1, 1.5
# A failing candidate is still pruned if it has this much room, since it can only have failed by the labels' noise.
AMPLE_HEADROOM = 1.25
# The width falls as this power of the speed-up, and heads and neurons give the rest.
WIDTH_POWER = 0.6
# Every rotation costs a little accuracy, so the width only changes by this factor or more.
SMALLEST_NARROWING = 1.2
ROUNDS = 9
STARTING_AND_ENDING_SECONDS = 5
# Before any pruning has been timed, it is taken to last this many times as long as judging the original's INT8.
PRUNING_PER_JUDGING = 3


def search(job: Job, judge: Judge) -> None:
    state = job.state
    if not state.candidates:
        _add_candidate(job, judge)
    # The closing timings and files grow with the model, as judging its INT8 did.
    until = job.clock.budget - STARTING_AND_ENDING_SECONDS - 1.5 * state.judging_seconds[0]
    while (left := until - job.clock.spent) > 0:
        judging = state.judging_seconds[-1]
        if state.history and isinstance(state.history[-1].stage, Prune):
            _train_a_round(job, until - judging, judging)
        elif state.candidates[-1].stages < len(state.history):
            _add_candidate(job, judge)
        elif (cut := _next_cut(job, left)) is not None:
            job.prune(cut)
        elif state.history and left > 2 * judging and not _is_at_the_floor(job):
            _train_a_round(job, until - judging, judging)
        else:
            return
    if state.candidates[-1].stages < len(state.history):
        _add_candidate(job, judge)


def best(candidates: Sequence[Candidate]) -> Candidate:
    """Return the fastest that passed, the most accurate of equals, or else the one that came closest."""
    if passed := [candidate for candidate in candidates if candidate.passed]:
        return min(passed, key=lambda candidate: (candidate.table_ms, candidate.verdict.unseen_drop_bound))
    return min(candidates, key=lambda c: max(c.verdict.unseen_drop_bound, c.comparison.drop or 0))


def _next_cut(job: Job, left: float) -> Prune | None:
    state, last = job.state, job.state.candidates[-1]
    prunings = [record.seconds for record in state.history if isinstance(record.stage, Prune)]
    judging = state.judging_seconds[-1]
    if left < 2 * (prunings[-1] if prunings else PRUNING_PER_JUDGING * judging) + 2 * judging:
        return None
    headroom = job.recipe.max_drop / max(last.verdict.unseen_drop_bound, 1e-6)
    if not prunings:
        factor = FIRST_SPEEDUP if headroom >= 1 else SMALLEST_CUT
    elif last.passed or (headroom >= AMPLE_HEADROOM and left > job.clock.budget / 3):
        factor = min(max(headroom, SMALLEST_CUT), LARGEST_CUT)
    else:
        return None
    table, original, current = job.latency_table, job.teacher.model.architecture, job.student.model.architecture
    if _is_at_the_floor(job):
        return None
    speedup = table.model_ms(original) / max(table.model_ms(current) / factor, table.fixed_ms * SMALLEST_CUT)
    width = round_width(original.hidden / speedup**WIDTH_POWER)
    return Prune(
        speedup=max(round(speedup, 3), 1), hidden=width if width * SMALLEST_NARROWING <= current.hidden else None
    )


def _is_at_the_floor(job: Job) -> bool:
    """Whether the model is left with little but what no pruning removes."""
    table = job.latency_table
    return table.model_ms(job.student.model.architecture) < table.fixed_ms * SMALLEST_CUT**2


def _train_a_round(job: Job, until: float, judging: float) -> None:
    """Rounds shorten towards the end, which gives the last size several chances to pass."""
    job.prepare_lessons()
    left = until - job.clock.spent
    seconds = min(job.clock.budget / ROUNDS - 2 * judging, left / 3)
    seconds = max(seconds, 3 * judging)
    job.distill(until=until if left - seconds < 3 * judging else job.clock.spent + seconds)


def _add_candidate(job: Job, judge: Judge) -> None:
    state, began = job.state, job.clock.spent
    if state.history:
        table = job.latency_table
        table_ms = table.model_ms(job.student.model.architecture)
        name = f"{table.model_ms(job.teacher.model.architecture) / table_ms:.1f}x after {state.steps_done:,} steps"
        candidate = judge.assess(name, bundle_student(job, Quantize()), table_ms)
        state.candidates[0].table_ms = table.model_ms(job.teacher.model.architecture)
    else:
        candidate = judge.assess("INT8", judge.quantized_original())
    state.candidates.append(candidate)
    state.judging_seconds.append(job.clock.spent - began)
    job.save()
    leader = best(state.candidates)
    outcome = "passes" if candidate.passed else f"fails, as {candidate.verdict.failures[0]}"
    job.clock.say(f"Candidate {candidate.name}: {candidate.comparison.agreement:.1f}% agreement, {outcome}")
    if leader is candidate and candidate.passed:
        job.clock.say(f"The best so far is {judge.bundle(leader)}")
    for other in state.candidates:
        # The unpruned INT8 is kept for the closing table, and the latest checkpoint to go on from.
        if other is not leader and other.stages not in (0, len(state.history)):
            shutil.rmtree(judge.bundle(other), ignore_errors=True)
            shutil.rmtree(job.folder / f"checkpoint-{other.stages}", ignore_errors=True)

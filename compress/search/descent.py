"""The search: prune to the size that training should be able to rescue, train, and prune on while there is room.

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

# The probe is the first pruned model. It is judged untrained, to learn how much the model has to spare.
PROBE_SPEEDUP = 2.0
# A smaller cut is not worth its time, and a larger one loses more than training wins back.
SMALLEST_CUT, LARGEST_CUT = 1.1, 1.45
# Training for this many times as long as the probe took to prune just makes up for the search's margin.
# Each doubling of the time allows a cut of 15% more.
BREAK_EVEN_TIME, TIME_POWER = 30, 0.2
# With this share of the budget left and no pruned model passing, the search goes back to the probe.
RETREAT_SHARE = 0.25
# The width falls as this power of the speed-up. Every rotation costs some accuracy, so only large steps pay.
WIDTH_POWER, SMALLEST_NARROWING = 0.7, 1.6
ROUNDS = 9
STARTING_AND_ENDING_SECONDS = 7
# Before any pruning has been timed, it is taken to last this many times as long as judging the original's INT8.
PRUNING_PER_JUDGING = 4


def search(job: Job, judge: Judge) -> None:
    state = job.state
    if not state.candidates:
        _add_candidate(job, judge)
    # The closing timings and files grow with the model, as judging its INT8 did.
    until = job.clock.budget - STARTING_AND_ENDING_SECONDS - state.judging_seconds[0]
    while True:
        judging, left = state.judging_seconds[-1], until - job.clock.spent
        unjudged = state.candidates[-1].stages < len(state.history)
        if len(state.history) > 1 and isinstance(state.history[-1].stage, Prune) and left > judging:
            _train_a_round(job, until - judging, judging)
        elif unjudged:
            _add_candidate(job, judge)
        elif _should_retreat(job, left):
            job.clock.say("That size is out of reach in the time left. Going back to the larger model")
            job.rewind(1)
        elif (cut := _next_cut(job, left)) is not None:
            job.prune(cut)
        elif state.history and left > 2 * judging and not _is_at_the_floor(job):
            _train_a_round(job, until - judging, judging)
        else:
            return


def best(candidates: Sequence[Candidate]) -> Candidate:
    """Return the fastest that passed, the most accurate of equals, or else the one that came closest."""
    if passed := [candidate for candidate in candidates if candidate.passed]:
        return min(passed, key=lambda candidate: (candidate.table_ms, candidate.verdict.unseen_drop_bound))
    return min(candidates, key=lambda c: max(c.verdict.unseen_drop_bound, c.comparison.drop or 0))


def _should_retreat(job: Job, left: float) -> bool:
    state = job.state
    past_the_probe = len(state.history) > 1 and isinstance(state.history[1].stage, Prune)
    late = 2 * state.judging_seconds[0] < left < RETREAT_SHARE * job.clock.budget
    return past_the_probe and late and best(state.candidates).stages == 0 and _headroom(job) < 1 / SMALLEST_CUT


def _headroom(job: Job) -> float:
    """How many times over the latest candidate's loss fits in the limit. Loss grows about as fast as speed."""
    return job.recipe.max_drop / max(job.state.candidates[-1].verdict.unseen_drop_bound, 1e-6)


def _next_cut(job: Job, left: float) -> Prune | None:
    state, judging = job.state, job.state.judging_seconds[-1]
    prunings = [record.seconds for record in state.history if isinstance(record.stage, Prune)]
    if left < 1.5 * (prunings[-1] if prunings else PRUNING_PER_JUDGING * judging) + 2 * judging:
        return None
    if _is_at_the_floor(job):
        return None
    if not prunings:
        factor = PROBE_SPEEDUP
    elif len(state.history) == 1 and not state.abandoned:
        factor = min(_headroom(job) * (left / prunings[0] / BREAK_EVEN_TIME) ** TIME_POWER, LARGEST_CUT)
    else:
        # A passing round was partly lucky, and luck does not carry over to unseen text, so only half is spent.
        factor = min(_headroom(job) ** 0.5, LARGEST_CUT) if state.candidates[-1].passed else 1
    if factor < SMALLEST_CUT:
        return None
    table, original, current = job.latency_table, job.teacher.model.architecture, job.student.model.architecture
    speedup = table.model_ms(original) / max(table.model_ms(current) / factor, table.fixed_ms * SMALLEST_CUT)
    width = round_width(original.hidden / speedup**WIDTH_POWER)
    narrower = bool(prunings) and width * SMALLEST_NARROWING <= current.hidden
    return Prune(speedup=max(round(speedup, 3), 1), hidden=width if narrower else None)


def _is_at_the_floor(job: Job) -> bool:
    """Whether the model is left with little but what no pruning removes."""
    table = job.latency_table
    return table.model_ms(job.student.model.architecture) < table.fixed_ms * SMALLEST_CUT**2


def _train_a_round(job: Job, until: float, judging: float) -> None:
    """Rounds shorten towards the end, which gives the last size several chances to pass."""
    job.prepare_lessons()
    left = until - job.clock.spent
    seconds = max(min(job.clock.budget / ROUNDS, left / 3), 4 * judging)
    job.distill(until=until if left - seconds < 4 * judging else job.clock.spent + seconds)


def _add_candidate(job: Job, judge: Judge) -> None:
    state, began = job.state, job.clock.spent
    if state.history:
        original_ms, ms = (job.latency_table.model_ms(c.model.architecture) for c in (job.teacher, job.student))
        name = f"{original_ms / ms:.1f}x after {state.steps_done:,} steps"
        candidate = judge.assess(name, bundle_student(job, Quantize()), ms)
        state.candidates[0].table_ms = original_ms
    else:
        candidate = judge.assess("INT8", judge.quantized_original())
    state.candidates.append(candidate)
    state.judging_seconds.append(job.clock.spent - began)
    job.save()
    leader, verdict = best(state.candidates), candidate.verdict
    outcome = f"passes, bound {verdict.unseen_drop_bound:.2f}" if candidate.passed else f"fails: {verdict.failures[-1]}"
    job.clock.say(f"Candidate {candidate.name}: {candidate.comparison.agreement:.1f}% agreement, {outcome}")
    if leader is candidate and candidate.passed:
        job.clock.say(f"The best so far is {judge.bundle(leader)}")
    for other in state.candidates:
        # The INT8 original is kept for the closing table, the probe to go back to, and the latest to go on from.
        if other is not leader and other.stages not in (0, 1, len(state.history)):
            shutil.rmtree(judge.bundle(other), ignore_errors=True)
            shutil.rmtree(job.folder / f"checkpoint-{other.stages}", ignore_errors=True)

"""What every search does over and over: train for a round, then build the bundle and judge it."""

import shutil

from compress.folders import CURVE
from compress.search import goal
from compress.search.bundling import bundle_student
from compress.search.job import Job
from compress.search.judging import Judge

ROUNDS = 7
# A round is at least this many times as long as judging its result.
SHORTEST_ROUND = 5
STARTING_AND_ENDING_SECONDS = 7


def begin(job: Job, judge: Judge) -> float:
    """Judge the original's INT8, so that there is a result from the start. Return when the search must end."""
    if not job.state.candidates:
        add_candidate(job, judge)
    # The closing timings and files grow with the model, as judging its INT8 did.
    return job.clock.budget - STARTING_AND_ENDING_SECONDS - job.state.judging_seconds[0]


def train_a_round(job: Job, until: float) -> None:
    """Leave time to judge it. A short round ends noisier than it began, so a short remainder joins this one."""
    judging = job.state.judging_seconds[-1]
    left, seconds = until - judging - job.clock.spent, max(job.clock.budget / ROUNDS, SHORTEST_ROUND * judging)
    job.distill(until=job.clock.spent + (left if left < 1.5 * seconds + judging else seconds))


def add_candidate(job: Job, judge: Judge) -> None:
    state, began = job.state, job.clock.spent
    if state.history:
        original_ms, ms = (job.latency_table.model_ms(c.model.architecture) for c in (job.teacher, job.student))
        name = f"{original_ms / ms:.1f}x after {state.steps_done:,} steps"
        state.probe_seconds = state.probe_seconds or max(state.history[0].seconds, state.judging_seconds[0])
        candidate = judge.assess(name, bundle_student(job, job.quantization), ms)
        candidate.checkpoint = f"{CURVE}/{len(state.candidates) + len(state.abandoned)}"
        job.student.save(job.folder / candidate.checkpoint)
        state.candidates[0].table_ms = original_ms
    else:
        candidate = judge.assess("INT8", job.quantized_teacher)
    state.candidates.append(candidate)
    state.judging_seconds.append(job.clock.spent - began)
    job.save()
    verdict = candidate.verdict
    outcome = f"passes, bound {verdict.unseen_drop_bound:.2f}" if candidate.passed else f"fails: {verdict.failures[-1]}"
    job.clock.say(f"Candidate {candidate.name}: {candidate.comparison.agreement:.1f}% agreement, {outcome}")
    if candidate.passed and goal.best(state.candidates, job.recipe) is candidate:
        job.clock.say(f"The best so far is {judge.bundle(candidate)}")
    _clear_away(job, judge)


def _clear_away(job: Job, judge: Judge) -> None:
    state = job.state
    # The INT8 original is kept for the closing table, the probe to go back to, and the latest to go on from.
    needed = (0, 1, len(state.history), goal.best(state.candidates, job.recipe).stages)
    for other in state.candidates:
        if other.stages not in needed:
            shutil.rmtree(judge.bundle(other), ignore_errors=True)
            shutil.rmtree(job.folder / f"checkpoint-{other.stages}", ignore_errors=True)
    on_curve = goal.curve(tried := state.candidates + state.abandoned)
    for other in tried:
        if other.checkpoint and other not in on_curve:
            shutil.rmtree(job.folder / other.checkpoint, ignore_errors=True)
            other.checkpoint = None

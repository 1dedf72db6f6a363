"""The search: prune to the size that training should be able to rescue, train, and prune on while there is room.

Every choice follows from the job's saved state, so an interrupted search simply goes on.
"""

import math

from compress.measure.verdict import SECOND_METRIC_ALLOWANCE
from compress.pruning.tokens import can_merge
from compress.results import Candidate
from compress.search import goal, merging, rounds
from compress.search.job import Job
from compress.search.judging import Judge
from compress.search.plans import round_width
from compress.settings import Distill, Prune

# The probe is the first pruned model. It is judged untrained, to learn how much the model has to spare.
PROBE_SPEEDUP = 2.0
# A model that writes needs far more of what it has learnt than one that does a narrow task.
WRITING_PROBE_SPEEDUP = 1.25
# A smaller cut is not worth its time, and a larger one loses more than training wins back.
SMALLEST_CUT, LARGEST_CUT = 1.1, 1.45
# Training for this many times as long as the probe took to prune cuts its loss by this factor.
USUAL_TIME, USUAL_RECOVERY = 30, 2.2
# Loss falls as this power of the time trained, and grows as this power of the speed-up.
TIME_POWER, SPEED_POWER = 0.2, 1.5
# A prediction is as often too hopeful as not, so a cut takes only this power of it. A passing round was partly
# lucky too, and luck does not carry over to unseen text.
FIRST_CUT_POWER, LATER_CUT_POWER = 0.85, 0.75
# Until a pruned model has passed, a size is given up if its reach is below this, in the budget's first half and in its
# second. Going back throws training away, so a near miss is borne.
EARLY_DOUBT, LATE_DOUBT = 0.85, 0.95
# Near the original, the speed-up beyond 1 goes as this power of the loss. A retreat must not fail too, so it counts on
# little recovery after the probe. After training it aims at half of the limit, because a larger model gains less from
# training, and the bound falls more slowly than the loss.
RETREAT_POWER, PROBE_RETREAT_RECOVERY, LATE_RETREAT_RECOVERY = 0.75, 1.3, 0.5
# An untrained model gains more from refitting on further text than from training, up to this share of the time left.
REFITTING_SHARE, MOST_REFITTING = 0.08, 4
# The width falls as this power of the speed-up. Every rotation costs some accuracy, so only large steps pay.
WIDTH_POWER, SMALLEST_NARROWING = 0.7, 2
# Below this width a table no longer tells its words apart, which only a model with this speed-up to spare can afford.
TIGHT_WIDTH, TIGHT_SPEEDUP = 256, 4
# The time left is also counted in tokens that the teacher could read. With this few, training wins nothing back.
FUTILE_TOKENS = 1e6
# Narrowing is mended only with this many. From this speed-up on it loses less than thinning does, even untrained.
MENDING_TOKENS, EASY_SPEEDUP = 3e6, 3.5
# Before any pruning has been timed, it is taken to last this many times as long as judging the original's INT8.
# Judging more tokens than this takes longer, and pruning does not.
PRUNING_PER_JUDGING, USUAL_JUDGED_TOKENS = 7, 50_000
# If time is short, the probe measures on less text, down to this share of the usual.
LEAST_PROBE_SHARE = 0.55


def search(job: Job, judge: Judge) -> None:
    state, until = job.state, rounds.begin(job, judge)
    if not merging.search(job, judge, until):
        return
    while True:
        judging, left = state.judging_seconds[-1], until - job.clock.spent
        unjudged = state.candidates[-1].stages < len(state.history)
        if unjudged and not _is_probing(job) and isinstance(state.history[-1].stage, Prune) and left > judging:
            _train(job, until)
        elif unjudged:
            rounds.add_candidate(job, judge)
        elif (gentler := _retreat(job, left)) is not None:
            job.clock.say("That size is out of reach in the time left. Going back to a larger model")
            _go_back(job, gentler)
        elif (halfway := _halfway_back(job, left)) is not None:
            job.clock.say("That cut was too deep. Trying half of it")
            job.rewind(_best(job).stages)
            job.prune(_thinned_to(job, halfway))
        elif (cut := _next_cut(job, left)) is not None:
            job.prune(cut)
        elif state.history and left > 2 * judging and not _is_at_the_floor(job):
            _train(job, until)
        else:
            return


def _train(job: Job, until: float) -> None:
    """Until a pruned model has passed, stop while there is still time to fall back on a larger one."""
    keeps_reserve = _can_retreat(job) and not _is_last_chance(job, until - job.clock.spent)
    rounds.train_a_round(job, until - keeps_reserve * _reserve(job))


def _reserve(job: Job) -> float:
    return 1.5 * job.state.probe_seconds + 2 * job.state.judging_seconds[-1]


def _is_last_chance(job: Job, left: float) -> bool:
    return left < _reserve(job) + 2 * job.state.judging_seconds[-1]


def _can_retreat(job: Job) -> bool:
    return bool(job.state.history) and _best(job).stages == 0 and _speedup(job) > SMALLEST_CUT


def _best(job: Job) -> Candidate:
    return goal.best(job.state.candidates, job.recipe)


def _is_probing(job: Job) -> bool:
    return len(job.state.history) == 1 and not job.state.abandoned


def _pruned_to(job: Job) -> list[float]:
    return [record.stage.speedup or 1 for record in job.state.history if isinstance(record.stage, Prune)]


def _reach(job: Job, left: float) -> float:
    """How many times faster than the latest candidate a model could be, and still pass after the time left."""
    history = job.state.history
    trained = sum(record.seconds for record in history if isinstance(record.stage, Distill))
    if trained:
        recovery = (1 + left / trained) ** TIME_POWER
    else:
        usual = USUAL_RECOVERY * (left / job.state.probe_seconds / USUAL_TIME) ** TIME_POWER
        recovery = min(usual, max(job.teacher_tokens_per_second * left / FUTILE_TOKENS, 1) ** 0.5)
    return float((_headroom(job, job.state.candidates[-1]) * recovery) ** (1 / SPEED_POWER))


def _retreat(job: Job, left: float) -> float | None:
    """Return the speed-up to go back to, if nothing pruned has passed and this size is not going to."""
    state, latest = job.state, job.state.candidates[-1]
    if not _can_retreat(job) or left < state.probe_seconds + 2 * state.judging_seconds[-1]:
        return None
    reach = _reach(job, left)
    if _is_probing(job):
        gentler = _would_pass(job, latest, PROBE_RETREAT_RECOVERY)
        # Pruning again to nearly this size would only spend the time that training needs.
        return gentler if max(reach, gentler / _speedup(job)) < 1 / SMALLEST_CUT else None
    if not isinstance(state.history[-1].stage, Distill):
        return None
    gentler = _would_pass(job, latest, LATE_RETREAT_RECOVERY)
    # With so little time to train, what a long training reached says less than the untrained probe did.
    if left < 2 * _reserve(job):
        probe = min((c for c in state.abandoned + state.candidates if c.stages), key=lambda c: c.stages)
        gentler = min(gentler, _would_pass(job, probe, LATE_RETREAT_RECOVERY))
    is_off_course = reach < (LATE_DOUBT if 2 * left < job.clock.budget else EARLY_DOUBT)
    return gentler if is_off_course or _is_last_chance(job, left) else None


def _would_pass(job: Job, failed: Candidate, recovery: float) -> float:
    """Return the speed-up at which this candidate would have passed, given that recovery."""
    speedup = job.state.candidates[0].table_ms / failed.table_ms
    room = min(_headroom(job, failed), 1) * recovery
    return max(1 + (speedup - 1) * min(room, 1) ** RETREAT_POWER, SMALLEST_CUT)


def _halfway_back(job: Job, left: float) -> float | None:
    """Return a speed-up between the best so far and this one, if this one is not going to pass."""
    state, leader, latest = job.state, _best(job), job.state.candidates[-1]
    if leader.stages == 0 or latest.passed or left < state.probe_seconds + 6 * state.judging_seconds[-1]:
        return None
    cut = leader.table_ms / latest.table_ms
    return _speedup(job) / cut**0.5 if cut > SMALLEST_CUT and _reach(job, left) < 1 else None


def _go_back(job: Job, speedup: float) -> None:
    """Start again from the probe if that is no faster than this, or else from the original."""
    probed = len(_pruned_to(job)) > 1 and job.state.candidates[1].stages == 1 and _pruned_to(job)[0] <= speedup
    job.rewind(1 if probed else 0)
    if not probed or speedup > SMALLEST_CUT * _pruned_to(job)[0]:
        job.prune(_thinned_to(job, speedup))


def _headroom(job: Job, candidate: Candidate) -> float:
    """How many times over its loss fits in the limit. Loss grows about as fast as speed."""
    return job.recipe.drop_limit / max(_loss(candidate), 1e-6)


def _loss(candidate: Candidate) -> float:
    """The worst of what is held against a candidate, in the units of the limit."""
    seconds = (drop / SECOND_METRIC_ALLOWANCE for drop in candidate.comparison.second_drops.values())
    return max([candidate.verdict.unseen_drop_bound, *seconds])


def _next_cut(job: Job, left: float) -> Prune | None:
    state, judging = job.state, job.state.judging_seconds[-1]
    affordable = (left - 2 * judging) / (1.5 * (state.probe_seconds or _likely_probe_seconds(job)))
    if affordable < (1 if state.probe_seconds else LEAST_PROBE_SHARE) or _is_at_the_floor(job):
        return None
    if not state.history:
        probe = WRITING_PROBE_SPEEDUP if job.teacher.interface.writes else PROBE_SPEEDUP
        return _with_tokens(_aim_at(min(probe, _fastest_possible(job))), min(affordable, 1))
    if _is_probing(job):
        factor = min(_reach(job, left) ** FIRST_CUT_POWER, LARGEST_CUT)
    else:
        factor = min(_reach(job, left) ** LATER_CUT_POWER, LARGEST_CUT) if state.candidates[-1].passed else 1
    if (factor := min(factor, _short_of_failure(job) ** 0.5)) < SMALLEST_CUT:
        return None
    return _cut_to(job, min(_speedup(job) * factor, _fastest_possible(job)), _speedup(job) * _reach(job, left))


def _short_of_failure(job: Job) -> float:
    """How many times faster than this model the slowest is that has been given up."""
    ms = job.latency_table.model_ms(job.student.model.architecture)
    return min((ms / c.table_ms for c in job.state.abandoned if not c.passed and c.table_ms < ms), default=math.inf)


def _likely_probe_seconds(job: Job) -> float:
    judged_tokens = len(job.typical) * job.mean_length(job.typical)
    return PRUNING_PER_JUDGING * job.state.judging_seconds[0] * min(USUAL_JUDGED_TOKENS / judged_tokens, 1)


def _aim_at(speedup: float) -> Prune:
    return Prune(speedup=max(round(speedup, 3), 1))


def _thinned_to(job: Job, speedup: float) -> Prune:
    """This keeps the width, as going back must: at any speed, narrowing takes long training to mend."""
    times = 1 if job.state.steps_done else REFITTING_SHARE * job.clock.left / job.state.probe_seconds
    return _with_tokens(_aim_at(speedup), min(max(times, 1), MOST_REFITTING))


def _with_tokens(aim: Prune, times: float) -> Prune:
    return aim.model_copy(update={"tokens": int(aim.tokens * times)})


def _cut_to(job: Job, speedup: float, in_reach: float) -> Prune:
    """Narrowing keeps every unit that is left, so it may go past `speedup`. It must not go past what is `in_reach`."""
    original, current, table = job.teacher.model.architecture, job.student.model.architecture, job.latency_table
    aim = _thinned_to(job, speedup)
    width = round_width(original.hidden / max(speedup**WIDTH_POWER, SMALLEST_NARROWING))
    # A narrow state could not span the space that vectors, or a vocabulary's logits, have to stay in.
    # An image's tokens are merged instead.
    if (
        speedup < (TIGHT_SPEEDUP if width < TIGHT_WIDTH else SMALLEST_CUT * PROBE_SPEEDUP)
        or original.kind in ("vector", "tokens")
        or can_merge(original)
        or width * SMALLEST_NARROWING > current.hidden
        or (in_reach < EASY_SPEEDUP and job.teacher_tokens_per_second * job.clock.left < MENDING_TOKENS)
    ):
        return aim
    narrowed = table.model_ms(original) / table.model_ms(current, width)
    # Most of narrowing's loss is the same at any speed, so where it is easy, a slower start would save little.
    overshoots = narrowed > max(SMALLEST_CUT * speedup, in_reach * (LARGEST_CUT if in_reach >= EASY_SPEEDUP else 1))
    if overshoots and job.state.steps_done:
        return aim
    return aim.model_copy(update={"hidden": width, "afresh": overshoots})


def _speedup(job: Job) -> float:
    original, current = (job.latency_table.model_ms(x.model.architecture) for x in (job.teacher, job.student))
    return original / current


def _fastest_possible(job: Job) -> float:
    """At this speed-up the model is left with little but what no pruning removes."""
    return job.latency_table.model_ms(job.teacher.model.architecture) / (job.latency_table.fixed_ms * SMALLEST_CUT)


def _is_at_the_floor(job: Job) -> bool:
    return _speedup(job) * SMALLEST_CUT > _fastest_possible(job)

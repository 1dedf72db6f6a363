"""The start of a search on images: merge as many tokens as the limit allows. That costs far less than any weight."""

from compress.pruning.tokens import can_merge
from compress.search import rounds
from compress.search.job import Job
from compress.search.judging import Judge
from compress.settings import Prune

FRACTIONS = (0.85, 0.75, 0.65, 0.5, 0.3)
# Weights are removed too only if the most merging leaves this share of the limit unused.
ROOM_FOR_PRUNING = 0.5


def search(job: Job, judge: Judge, until: float) -> bool:
    """Try ever less merging, until some passes. Return whether the model can spare weights too."""
    state = job.state
    if not can_merge(job.teacher.model.architecture):
        return True
    while len(state.history) < 2:
        latest, tried = state.candidates[-1], len(state.abandoned) + len(state.history)
        if latest.stages < len(state.history):
            rounds.add_candidate(job, judge)
        elif state.history and latest.passed:
            has_room = latest.verdict.unseen_drop_bound <= (1 - ROOM_FOR_PRUNING) * job.recipe.drop_limit
            return has_room and state.history[0].stage == Prune(merge=FRACTIONS[0])
        elif tried >= len(FRACTIONS) or until - job.clock.spent < 2 * state.judging_seconds[-1]:
            return False
        else:
            job.rewind(0)
            job.prune(Prune(merge=FRACTIONS[tried]))
    return True

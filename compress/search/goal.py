"""Ranking a search's candidates: the best for the recipe's goal, and those that are best for some other."""

from collections.abc import Sequence

from compress.recipe import Recipe
from compress.results import Candidate

FLOAT_SLOWNESS = 2.5


def excesses(candidate: Candidate, recipe: Recipe) -> dict[str, float]:
    """Return how many times over each limit of size or latency it is, by the words for that failure."""
    found = {}
    if recipe.max_size is not None:
        found[f"it takes {candidate.size_mb:.3g} MB"] = candidate.size_mb / recipe.max_size
    if recipe.max_latency is not None and candidate.latency_ms is not None:
        found[f"it takes {candidate.latency_ms:.3g} ms"] = candidate.latency_ms / recipe.max_latency
    return found


def excess(candidate: Candidate, recipe: Recipe) -> float:
    return max(excesses(candidate, recipe).values(), default=0)


def best(candidates: Sequence[Candidate], recipe: Recipe) -> Candidate:
    """Of those that passed, the fastest, or the most accurate if they had to fit. Otherwise the closest."""
    passed = [candidate for candidate in candidates if candidate.passed]
    if not passed:
        return min(candidates, key=lambda c: (max(excess(c, recipe), 1), max(_bound(c), c.comparison.drop or 0)))
    return min(passed, key=lambda c: (0 if recipe.must_fit else _milliseconds(c), _bound(c)))


def curve(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the pruned candidates that no other is both as fast and as accurate as, the fastest first."""
    kept: list[Candidate] = []
    for candidate in sorted((c for c in candidates if c.stages), key=lambda c: (c.table_ms, _bound(c))):
        if candidate.comparison.finite and (not kept or _bound(candidate) < _bound(kept[-1])):
            kept.append(candidate)
    return kept


def _milliseconds(candidate: Candidate) -> float:
    """The table prices INT8, but the guard may have left some layers in float."""
    in_float = sum(layer["precision"] == "fp32" for layer in candidate.layers) / max(len(candidate.layers), 1)
    return candidate.table_ms * (1 + (FLOAT_SLOWNESS - 1) * in_float)


def _bound(candidate: Candidate) -> float:
    return candidate.verdict.unseen_drop_bound

"""Deciding, during a search, whether a candidate is close enough to the original."""

import math

from compress.results import Comparison, Verdict

FEWEST_ROWS = 100
# The second metrics are noisier than the first: in macro-F1, each rare class counts in full.
SECOND_METRIC_ALLOWANCE = 2.0
# The estimate's share that is taken to be the true drop is itself uncertain, by this much of it.
SHARE_SPREAD = 0.5


def judge(comparison: Comparison, max_drop: float, estimate_share: float) -> Verdict:
    bound, limit, drop = unseen_drop_bound(comparison, estimate_share), max_drop + 1e-9, comparison.drop or 0
    may_lose = "it loses an estimated" if comparison.drop is None else "on unseen text it may lose"
    checks = {
        "its outputs are not all numbers": not comparison.finite,
        f"{comparison.examples} rows are too few to tell: it takes {FEWEST_ROWS}": comparison.examples < FEWEST_ROWS,
        f"it loses {drop:.2f} {comparison.unit}": not drop <= limit,
        **{
            f"it loses {lost:.2f} points of {name}": not lost <= SECOND_METRIC_ALLOWANCE * limit
            for name, lost in comparison.second_drops.items()
        },
        f"it loses most of the class {', '.join(comparison.collapsed)}": bool(comparison.collapsed),
        f"{may_lose} {bound:.2f} {comparison.unit}": not bound <= limit,
    }
    return Verdict(unseen_drop_bound=bound, failures=[failure for failure, failed in checks.items() if failed])


def unseen_drop_bound(comparison: Comparison, estimate_share: float) -> float:
    """Return a drop that text which the search never saw is unlikely to exceed.

    A few hundred labels measure a one-point drop badly, and a search would exploit their noise. The estimate is
    steady but rough. Weighing the two by their precision lets a large labelled set speak for itself.
    """
    estimate = comparison.estimated_drop
    if comparison.drop is None or estimate <= 0:
        return max(estimate, comparison.drop or 0)
    prior = estimate_share * estimate
    prior_variance, variance = (SHARE_SPREAD * prior) ** 2, (comparison.drop_error or 0) ** 2
    trust = prior_variance / (prior_variance + variance)
    return prior + trust * (comparison.drop - prior) + math.sqrt(trust * variance)

"""Comparing a candidate's answers with the original's, and deciding whether it is close enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compress.choices import Metric
from compress.results import Comparison, Verdict
from compress.tasks import classification

FEWEST_ROWS = 100
# The estimate trusts the original wherever the two differ, but the original is noisy too. On labelled data
# the true drop is taken to be this share of the estimate, give or take the spread. See docs/benchmarks.md.
ESTIMATE_SHARE, ESTIMATE_SPREAD = 0.3, 0.15
# Macro-F1 is noisier than accuracy, as each rare class counts in full.
MACRO_F1_ALLOWANCE = 2.0
CLASS_ROWS = 5


@dataclass(frozen=True)
class Reference:
    """The original's answers on the rows that judge."""

    logits: np.ndarray
    labels: np.ndarray | None
    names: Sequence[str]
    metric: Metric = "accuracy"

    @cached_property
    def _beliefs(self) -> np.ndarray:
        return classification.beliefs(self.logits, self.labels)

    def compare(self, logits: np.ndarray) -> Comparison:
        theirs, ours = self.logits.argmax(1), logits.argmax(1)
        rows = np.arange(len(ours))
        truth = theirs if self.labels is None else self.labels
        before, after = (np.bincount(truth[x == truth], minlength=len(self.names)) for x in (theirs, ours))
        comparison = Comparison(
            metric=self.metric,
            examples=len(ours),
            finite=bool(np.isfinite(logits).all() and np.isfinite(self.logits).all()),
            agreement=100 * (ours == theirs).mean(),
            estimated_drop=100 * (self._beliefs[rows, theirs] - self._beliefs[rows, ours]).mean(),
            collapsed=[name for name, b, a in zip(self.names, before, after) if b >= CLASS_ROWS and a < b / 2],
        )
        if self.labels is not None:
            original, score = (classification.score(self.metric, x, self.labels) for x in (theirs, ours))
            f1_before, f1_after = (classification.score("macro-f1", x, self.labels) for x in (theirs, ours))
            comparison.original_score, comparison.score = original, score
            comparison.drop, comparison.macro_f1_drop = original - score, f1_before - f1_after
        return comparison


def judge(comparison: Comparison, max_drop: float) -> Verdict:
    bound, limit = unseen_drop_bound(comparison), max_drop + 1e-9
    drop, f1_drop = comparison.drop or 0, comparison.macro_f1_drop or 0
    may_lose = "it loses an estimated" if comparison.drop is None else "on unseen text it may lose"
    checks = {
        "its outputs are not all numbers": not comparison.finite,
        f"{comparison.examples} rows are too few to tell: it takes {FEWEST_ROWS}": comparison.examples < FEWEST_ROWS,
        f"it loses {drop:.2f} points": drop > limit,
        f"it loses {f1_drop:.2f} points of macro-F1": f1_drop > MACRO_F1_ALLOWANCE * limit,
        f"it loses most of the class {', '.join(comparison.collapsed)}": bool(comparison.collapsed),
        f"{may_lose} {bound:.2f} points": not bound <= limit,
    }
    return Verdict(unseen_drop_bound=bound, failures=[failure for failure, failed in checks.items() if failed])


def unseen_drop_bound(comparison: Comparison) -> float:
    """Return a drop that text which the search never saw is unlikely to exceed.

    A few hundred labels measure a one-point drop badly, and a search would exploit their noise. The estimate is
    steady but rough. Weighing the two by their precision lets a large labelled set speak for itself.
    """
    estimate = comparison.estimated_drop
    if comparison.drop is None or estimate == 0:
        return estimate
    prior, prior_variance = ESTIMATE_SHARE * estimate, (ESTIMATE_SPREAD * estimate) ** 2
    variance = 100 * (100 - comparison.agreement) / comparison.examples
    trust = prior_variance / (prior_variance + variance)
    return float(prior + trust * (comparison.drop - prior) + np.sqrt(trust * variance))

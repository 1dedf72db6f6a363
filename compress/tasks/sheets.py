"""A metric, kept row by row, so that any subset or resample of the rows can be scored."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True)
class Sheet:
    rows: np.ndarray
    """Whatever the metric needs of each row."""
    total: Callable[[np.ndarray], float]
    """From any of those rows to points, up to 100."""
    first_examples: np.ndarray | None = None
    """Where a row stands for several examples, the index of its first."""
    lost: Callable[[float, float], float] = operator.sub
    """From the original's score and a candidate's to the drop."""

    @property
    def score(self) -> float:
        return self.total(self.rows)

    @property
    def examples(self) -> np.ndarray:
        return np.arange(len(self.rows)) if self.first_examples is None else self.first_examples


def mean(rows: np.ndarray) -> float:
    return 100 * float(rows.mean())


def share(rows: np.ndarray) -> float:
    """rows: (rows, 2), how many items hold, and how many there are."""
    holding, total = rows.sum(0)
    return 100 * float(holding / total) if total else 100.0


def per_cent_more(before: float, after: float) -> float:
    return 100 * (after / before - 1)


def f1(rows: np.ndarray) -> float:
    """rows: (rows, 3), how many items are right, predicted and true."""
    right, predicted, true = rows.sum(0)
    return 200 * float(right / (predicted + true)) if predicted + true else 100.0


def pearson(rows: np.ndarray) -> float:
    """rows: (rows, 2). A side that never varies agrees with nothing but its like."""
    spreads = np.ptp(rows, axis=0)
    return 100 * float(np.corrcoef(rows.T)[0, 1] if spreads.all() else not spreads.any())


def spearman(rows: np.ndarray) -> float:
    return pearson(scipy.stats.rankdata(rows, axis=0))


def correlation(metric: str, found: np.ndarray, expected: np.ndarray) -> Sheet:
    return Sheet(np.stack([found, expected], 1).astype(float), pearson if metric == "pearson" else spearman)

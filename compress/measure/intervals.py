"""How sure a difference between two models on the same rows is."""

import numpy as np

from compress.tasks.sheets import Sheet

RESAMPLES = 1000


def resampled_drops(before: Sheet, after: Sheet, resamples: int = RESAMPLES) -> np.ndarray:
    """The paired bootstrap: both models are scored on each resample of the rows."""
    if np.array_equal(before.rows, after.rows):
        return np.zeros(1)
    random, count = np.random.default_rng(0), len(before.rows)
    picks = (random.integers(count, size=count) for _ in range(resamples))
    return np.array([before.lost(before.total(before.rows[pick]), after.total(after.rows[pick])) for pick in picks])


def interval(drops: np.ndarray) -> tuple[float, float]:
    """Return the middle 95%."""
    low, high = np.nanquantile(drops, [0.025, 0.975])
    return float(low), float(high)

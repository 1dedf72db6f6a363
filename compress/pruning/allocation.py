"""Sharing a budget among blocks, so that the total damage is least."""

from collections.abc import Sequence

import numpy as np

RESOLUTION = 4096


def allocate(costs: Sequence[np.ndarray], damages: Sequence[np.ndarray], budget: float) -> list[int]:
    """Pick one option for each block: a knapsack, solved by dynamic programming.

    Each block's last option must cost nothing, so that there is always an answer.
    """
    if sum(cost[0] for cost in costs) <= budget:
        return [0] * len(costs)
    # Whole numbers, such as heads, are solved exactly.
    step = 1.0 if all(cost.dtype.kind == "i" for cost in costs) else max(budget, 1e-12) / RESOLUTION
    capacity = int(max(budget, 0) / step)
    sizes = [np.ceil(np.minimum(cost / step, capacity + 1)).astype(int) for cost in costs]
    least = np.zeros(capacity + 1)  # the least damage of the blocks so far, within each capacity
    picks = []
    for block_sizes, block_damages in zip(sizes, damages):
        totals = np.full((len(block_sizes), capacity + 1), np.inf)
        for total, size, damage in zip(totals, block_sizes, block_damages):
            total[size:] = least[: capacity + 1 - size] + damage
        picks.append(totals.argmin(0))
        least = totals.min(0)
    chosen = []
    for block_sizes, pick in zip(reversed(sizes), reversed(picks)):
        chosen.append(int(pick[capacity]))
        capacity -= block_sizes[chosen[-1]]
    return chosen[::-1]

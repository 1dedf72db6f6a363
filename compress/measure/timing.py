"""Timing several models side by side."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from compress.results import Latency

TURN = 16
WARM_UP = 3

Contender = tuple[Callable[[Any], object], Sequence[Any]]
"""A function, and the inputs to call it on."""


def time_calls(contenders: Sequence[Contender], passes: int = 1, warm_up: int = WARM_UP) -> list[np.ndarray]:
    """Return the seconds that each call took.

    The contenders take short turns, so that a busy moment slows all alike. Each turn starts with untimed
    calls, which bring the model's weights back into the cache.
    """
    seconds: list[list[float]] = [[] for _ in contenders]
    for start in [*range(0, max(len(inputs) for _, inputs in contenders), TURN)] * passes:
        for (call, inputs), taken in zip(contenders, seconds):
            turn = inputs[start : start + TURN]
            for item in turn[:warm_up]:
                call(item)
            for item in turn:
                began = time.perf_counter()
                call(item)
                taken.append(time.perf_counter() - began)
    return [np.array(taken) for taken in seconds]


def latencies(contenders: Sequence[Contender], passes: int = 1) -> list[Latency]:
    return [
        Latency(p50_ms=1000 * np.median(taken), p95_ms=1000 * np.quantile(taken, 0.95), mean_ms=1000 * taken.mean())
        for taken in time_calls(contenders, passes)
    ]

"""Timing several models side by side. This file also runs on devices, which have only the runtime."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from compress.measure.machine import cpu_name
from edge_runtime.graph import Arrays, OnnxGraph
from edge_runtime.text import Text

TURN = 16
WARM_UP = 3
GRAPH_CALLS = 6 * TURN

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


def time_graphs(graphs: Sequence[tuple[bytes, Arrays]], tokenizer: str, text: Text) -> tuple[str, list[float], float]:
    """Return the CPU's name, each graph's median milliseconds on one thread, and the tokenizer's."""
    pair = None if isinstance(text, str) else text[1]
    encode: Callable[[Any], object] = partial(Tokenizer.from_str(tokenizer).encode, pair=pair) if tokenizer else str
    contenders: list[Contender] = [
        (OnnxGraph(graph, threads=1).run, [inputs] * GRAPH_CALLS) for graph, inputs in graphs
    ]
    contenders.append((encode, [text if isinstance(text, str) else text[0]] * GRAPH_CALLS))
    *blocks, encoding = (1000 * float(np.median(seconds)) for seconds in time_calls(contenders, warm_up=0))
    return cpu_name(), blocks, encoding

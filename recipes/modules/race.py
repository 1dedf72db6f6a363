"""What the examples end with: the compressed bundle against the module's own FP32 export, called in the same way."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import edge_runtime
from compress.measure.timing import time_calls

TIMED_CALLS = 200


def race(fp32: Path, compressed: Path, calls: Sequence[dict], metric: str, score: Callable[[list], float]) -> None:
    """`calls` have one row each, and nothing has seen them. `score` takes their outputs."""
    models = [edge_runtime.load(folder, threads=1) for folder in (fp32, compressed)]
    seconds = time_calls([(model.run, calls[:TIMED_CALLS]) for model in models])
    for name, model, times in zip(("FP32 export", "Compressed"), models, seconds):
        outputs = [model.run(call)["output"] for call in calls]
        print(f"{name:12} {metric} {score(outputs):.2f}, {1000 * np.median(times):.3f} ms")
    print(f"{np.median(seconds[0]) / np.median(seconds[1]):.1f}x faster")

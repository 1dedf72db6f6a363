"""What the examples end with: the compressed bundle against the module's own FP32 export, on one thread."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import edge_runtime
from compress.measure.timing import time_calls

TIMED_CALLS = 200


def compare(fp32: Path, compressed: Path, calls: Sequence[dict], metric: str, score: Callable[[list], float]) -> None:
    """`calls` have one row each, and nothing has seen them. `score` takes their outputs."""
    models = [edge_runtime.load(folder, threads=1) for folder in (fp32, compressed)]
    before, after = (score([model.run(call)["output"] for call in calls]) for model in models)
    print(f"{metric}: {before:.2f} for the FP32 export, {after:.2f} compressed")
    race("One row", models[0].run, models[1].run, calls[:TIMED_CALLS])


def race(what: str, fp32: Callable[[Any], object], compressed: Callable[[Any], object], inputs: Sequence[Any]) -> None:
    before, after = (1000 * np.median(seconds) for seconds in time_calls([(fp32, inputs), (compressed, inputs)]))
    print(f"{what}: {before:.3f} ms for the FP32 export, {after:.3f} ms compressed, {before / after:.1f}x faster")

"""Time the peers and our models in one process. Ours go from text to answer; the peers are handed token ids.

Usage: python -m benchmarks.peers.race MODEL TRAIN DEV WORK RESULTS.json FLOAT_BUNDLE [OURS...]
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.building import build_peers
from compress.data.examples import Columns
from compress.folders import folder_bytes
from compress.measure.footprint import download_bytes
from compress.measure.machine import cpu_name
from compress.measure.timing import latencies
from compress.sources import Source
from compress.tasks import classification
from edge_runtime.text import pad

CALIBRATION_ROWS = 300


def race(model: str, train: str, dev: str, work: Path, ours: Sequence[Path]) -> dict[str, Any]:
    predictors = [Source(folder).predictor(threads=1) for folder in ours]
    encoder, labels = predictors[0].encoder, predictors[0].labels
    judged = classification.read(dev, Columns(), labels)
    calibration = classification.read(train, Columns(), labels).sample(CALIBRATION_ROWS)
    ids = [pad([row]) for row in encoder.encode(judged.texts)]
    peers = list(build_peers(model, [pad([row]) for row in encoder.encode(calibration.texts)], work))
    entries = [(str(folder), folder, predictor, judged.texts) for folder, predictor in zip(ours, predictors)]
    entries_and_peers: list[Any] = [*entries, *((name, folder, call, ids) for name, folder, call in peers)]
    answers: list[dict[int, Any]] = [{} for _ in entries_and_peers]
    rows = range(len(judged))
    timings = latencies([(partial(_keep, e[2], e[3], kept), rows) for e, kept in zip(entries_and_peers, answers)])
    predicted = np.array(
        [[labels.index(a["label"]) if isinstance(a, dict) else a.argmax() for a in kept.values()] for kept in answers]
    )
    results = [
        {
            "name": name,
            "peer": index >= len(ours),
            "accuracy": 100 * (predicted[index] == judged.labels).mean(),
            "agreement": 100 * (predicted[index] == predicted[0]).mean(),
            "size_mb": folder_bytes(folder) / 1e6,
            "download_mb": download_bytes(folder) / 1e6,
            **dict(timing),
        }
        for index, ((name, folder, _, _), timing) in enumerate(zip(entries_and_peers, timings))
    ]
    return {"cpu": cpu_name(), "examples": len(judged), "models": results}


def _keep(call: Callable[[Any], Any], inputs: Sequence[Any], answers: dict[int, Any], row: int) -> None:
    answers[row] = call(inputs[row]).copy()


if __name__ == "__main__":
    model, train, dev, work, results, *ours = sys.argv[1:]
    Path(results).write_text(json.dumps(race(model, train, dev, Path(work), [Path(path) for path in ours])))

"""Time the peers and our models in one process. Ours go from text to answer; the peers are handed its encoding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoImageProcessor

from benchmarks.peers.building import build_peers
from compress.data.examples import Columns
from compress.measure.comparison import Reference
from compress.measure.footprint import download_bytes, folder_bytes
from compress.measure.machine import cpu_name
from compress.measure.timing import time_calls
from compress.results import Latency
from compress.sources import Source
from compress.tasks import task_of
from edge_runtime.graph import Arrays
from edge_runtime.text import pad

CALIBRATION_ROWS = 300

Call = Callable[[Arrays], Sequence[np.ndarray]]


@dataclass(frozen=True)
class PeerGraph:
    """Lets our post-processing score a peer. Rows go one at a time, as a batch would change a peer's answers."""

    call: Call
    kind: str
    prepare: Callable[[Arrays], Arrays]

    def run(self, inputs: Arrays) -> Arrays:
        rows, length = [], inputs["attention_mask"].shape[1]
        for index, real in enumerate(inputs["attention_mask"].sum(1)):
            row = {name: x[index : index + 1, : None if name == "features" else real] for name, x in inputs.items()}
            outputs = self.call(self.prepare(row))
            x = np.stack(outputs[:2], -1)[0] if self.kind == "span" else outputs[0][0].copy()
            x = x.mean(0) if self.kind == "vector" else x
            rows.append(np.pad(x, [(0, length - real), (0, 0)]) if x.ndim == 2 else x)
        return {"logits": np.array(rows), "embedding": np.array(rows)}


def race(
    model: str, train: str, judged: list[str], work: str, ours: list[str], timed_tokens: int, score_every_peer: bool
) -> Any:
    """The first of `ours` is the original. Models are timed on the first of the `judged` files, and scored on each."""
    predictors = [Source(folder).predictor(threads=1) for folder in ours]
    original, task = predictors[0], task_of(predictors[0])
    prepare = _as_pixel_values(model) if task.reads_files else dict
    sets = [task.read(file, Columns()) for file in judged]
    calibration = original.encoder.encode(task.inputs(task.read(train, Columns()).sample(CALIBRATION_ROWS)))
    peers = list(
        build_peers(model, task.name, [prepare(pad([row])) for row in calibration[:CALIBRATION_ROWS]], Path(work))
    )
    texts = task.inputs(sets[0].sample(len(sets[0])))
    windows = [[prepare(pad([row])) for row in original.encoder.encode([text])] for text in texts]
    tokens = np.cumsum([sum(row["attention_mask"].size for row in rows) for rows in windows])
    count = int((tokens <= timed_tokens).sum())
    contenders: list[Any] = [(predictor, [[text] for text in texts[:count]]) for predictor in predictors]
    contenders += [(partial(_each, call), windows[:count]) for _, _, call in peers]
    timings = list(map(Latency.of, time_calls(contenders)))
    fastest = min(timing.p50_ms for timing in timings[len(ours) :])
    references = [Reference.of(Source(ours[0]).predictor(), examples) for examples in sets]
    like = partial(type(original), encoder=original.encoder, labels=original.labels, settings=original.settings)
    entries: list[Any] = [(folder, Path(folder), Source(folder).predictor()) for folder in ours]
    entries += [(name, folder, like(PeerGraph(call, task.kind, prepare))) for name, folder, call in peers]
    results = []
    for index, ((name, folder, predictor), timing) in enumerate(zip(entries, timings)):
        scored = references if index < len(ours) or score_every_peer or timing.p50_ms == fastest else []
        comparisons = [x.compare_model(predictor) if index else x.compare(x.outputs) for x in scored]
        sizes = {"size_mb": folder_bytes(folder) / 1e6, "download_mb": download_bytes(folder) / 1e6}
        figures = [comparison.model_dump(exclude={"classes"}) for comparison in comparisons]
        results.append({"name": name, "peer": index >= len(ours), **sizes, **dict(timing), "comparisons": figures})
    for result in results:
        ratios = (peer[key] / result[key] for peer in results[len(ours) :] for key in ("p50_ms", "mean_ms"))
        result["times_fastest_peer"] = min(ratios)
    return {"cpu": cpu_name(), "timed_rows": count, "models": results}


def _as_pixel_values(model: str) -> Callable[[Arrays], Arrays]:
    processor = AutoImageProcessor.from_pretrained(model, do_resize=False, do_center_crop=False)
    return lambda row: row | {"pixel_values": processor(row["features"], return_tensors="np")["pixel_values"]}


def _each(call: Call, windows: Sequence[Arrays]) -> None:
    for window in windows:
        call(window)

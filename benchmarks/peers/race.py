"""Time the peers and our models in one process. Ours go from text to answer; the peers are handed its encoding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoImageProcessor

from benchmarks.peers.building import Call, Peer, build_peers
from compress.data.examples import Columns
from compress.measure.comparison import Reference
from compress.measure.footprint import download_bytes, folder_bytes
from compress.measure.machine import cpu_name
from compress.measure.timing import time_calls
from compress.results import Latency
from compress.sources import Source
from compress.tasks import task_of
from edge_runtime.graph import BATCH_TOKENS, Arrays
from edge_runtime.text import Text, pad, similar_lengths

CALIBRATION_ROWS = 300
OTHER_LOADS_TOKENS = 6000


@dataclass(frozen=True)
class Load:
    threads: int = 1
    batch: int = 1
    joined: int = 1
    """How many texts are run together into each input."""


OTHER_LOADS = {"batch 32": Load(batch=32), "two threads": Load(threads=2), "long inputs": Load(joined=10)}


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
    original = Source(ours[0]).predictor()
    task = task_of(original)
    prepare = _as_pixel_values(model) if task.reads_files else dict
    sets = [task.read(file, Columns()) for file in judged]
    rows = original.encoder.encode(task.inputs(task.read(train, Columns()).sample(CALIBRATION_ROWS)))
    peers = list(build_peers(model, task.name, [prepare(pad([row])) for row in rows[:CALIBRATION_ROWS]], Path(work)))
    texts = task.inputs(sets[0].sample(len(sets[0])))
    count, timings = _time(Load(), ours, peers, texts, timed_tokens, prepare)
    loads = {}
    for name, load in OTHER_LOADS.items() if isinstance(texts[0], str) and not task.reads_files else ():
        _, seen = _time(load, ours[1:], peers, texts, min(timed_tokens, OTHER_LOADS_TOKENS), prepare)
        loads[name] = [_times_fastest(timing, seen[len(ours) - 1 :]) for timing in seen[: len(ours) - 1]]
    fastest = min(timing.p50_ms for timing in timings[len(ours) :])
    references = [Reference.of(original, examples) for examples in sets]
    results = []
    entries: list[str | Peer] = [*ours, *peers]
    for index, (entry, timing) in enumerate(zip(entries, timings)):
        if isinstance(entry, Peer):
            name, folder, predictor = (
                entry.name,
                entry.folder,
                original.on(PeerGraph(entry.start(1), task.kind, prepare)),
            )
        else:
            name, folder, predictor = entry, Path(entry), Source(entry).predictor()
        scored = references if index < len(ours) or score_every_peer or timing.p50_ms == fastest else []
        comparisons = [x.compare_model(predictor) if index else x.compare(x.outputs) for x in scored]
        sizes = {"size_mb": folder_bytes(folder) / 1e6, "download_mb": download_bytes(folder) / 1e6}
        results.append(
            {"name": name, "peer": isinstance(entry, Peer), **sizes, **dict(timing)}
            | {"times_fastest_peer": _times_fastest(timing, timings[len(ours) :])}
            | {
                "under_other_loads": {
                    load: ratios[index - 1] for load, ratios in loads.items() if 0 < index < len(ours)
                }
            }
            | {"comparisons": [comparison.model_dump(exclude={"classes"}) for comparison in comparisons]}
        )
    return {"cpu": cpu_name(), "timed_rows": count, "models": results}


def _time(
    load: Load, ours: list[str], peers: list[Peer], texts: list[Text], tokens: int, prepare: Callable[[Arrays], Arrays]
) -> tuple[int, list[Latency]]:
    """Return how many calls were timed. A peer gets a batch sorted into groups of like length, as ours makes them."""
    predictors = [Source(folder).predictor(load.threads) for folder in ours]
    if load.joined > 1:
        texts = [" ".join(map(str, texts[at : at + load.joined])) for at in range(0, len(texts), load.joined)]
    batches, encoded = [], []
    for batch in (texts[at : at + load.batch] for at in range(0, len(texts), load.batch)):
        rows = predictors[0].encoder.encode(batch)
        if (tokens := tokens - sum(len(row.ids) for row in rows)) < 0:
            break
        groups = similar_lengths([len(row.ids) for row in rows], BATCH_TOKENS if load.batch > 1 else 1)
        batches.append(batch)
        encoded.append([prepare(pad([rows[index] for index in group])) for group in groups])
    contenders: list[Any] = [(predictor, batches) for predictor in predictors]
    contenders += [(partial(_each, peer.start(load.threads)), encoded) for peer in peers]
    return len(batches), list(map(Latency.of, time_calls(contenders)))


def _times_fastest(timing: Latency, peers: list[Latency]) -> float:
    """By the median or the mean, whichever is lower."""
    return min(min(peer.p50_ms / timing.p50_ms, peer.mean_ms / timing.mean_ms) for peer in peers)


def _as_pixel_values(model: str) -> Callable[[Arrays], Arrays]:
    processor = AutoImageProcessor.from_pretrained(model, do_resize=False, do_center_crop=False)
    return lambda row: row | {"pixel_values": processor(row["features"], return_tensors="np")["pixel_values"]}


def _each(call: Call, windows: Sequence[Arrays]) -> None:
    for window in windows:
        call(window)

"""Timing one bundle in each host, on one thread: loading it, and answering short and long inputs."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import compress
import edge_runtime
from benchmarks.native.building import build_program
from benchmarks.wide.cases import WRITTEN_TOKENS, Case, writes
from compress.shipping.web import PACKAGE
from compress.tasks import task_of
from edge_runtime.text import Text

SHORT_INPUTS, LONG_INPUTS, JOINED = 16, 3, 10


def programs(work: Path) -> dict[str, list[Any]]:
    """Each takes a bundle, and NUL-ended texts in twos on stdin. It prints the seconds to load, then those of each."""
    for command in (["install", "--ignore-scripts"], ["run", "build"]):
        subprocess.run(["npm", *command, "--silent"], cwd=PACKAGE, check=True)
    node = ["node", Path(__file__).with_name("host.mjs"), str(WRITTEN_TOKENS)]
    return {"node": [*node, "web"], "node-native": [*node, "native"], "c++": [build_program("answers", work / "build")]}


def in_hosts(case: Case, bundle: Path, texts: list[Text], commands: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    short = texts[:SHORT_INPUTS]
    starts = () if task_of(edge_runtime.load(bundle)).reads_files else range(0, LONG_INPUTS * JOINED, JOINED)
    # WebAssembly is optimised only once it has run a few times, so the first round is not counted.
    inputs = [*short, *short, *(_joined(texts[at : at + JOINED]) for at in starts)]
    for host in ("python", *case.hosts):
        folder = _for_the_web(case, bundle.with_name("web")) if host == "node" else bundle
        seconds = _in_python(folder, inputs) if host == "python" else _in_program([*commands[host], folder], inputs)
        start, _, shorts, longs = np.split(1000 * np.array(seconds), [2, 1 + len(short), 1 + 2 * len(short)])
        long = np.median(longs) if starts else None
        yield {"host": host, "start_ms": start.sum(), "short_ms": np.median(shorts), "long_ms": long}


def _for_the_web(case: Case, out: Path) -> Path:
    compress.quantize(case.model, target="web", out=out, overwrite=True, **case.building)
    return out


def _joined(texts: list[Text]) -> Text:
    if isinstance(texts[0], str):
        return " ".join(map(str, texts))
    return texts[0][0], " ".join(text[1] for text in texts)


def _in_python(bundle: Path, inputs: list[Text]) -> list[float]:
    moments = [time.perf_counter()]
    model = edge_runtime.load(bundle, threads=1)
    options = {"max_new_tokens": WRITTEN_TOKENS} if writes(model) else {}
    for text in inputs:
        moments.append(time.perf_counter())
        model([text], **options)
    return np.diff([*moments, time.perf_counter()]).tolist()


def _in_program(command: list[Any], inputs: list[Text]) -> list[float]:
    texts = (part for text in inputs for part in ((text, "") if isinstance(text, str) else text))
    printed = subprocess.check_output(command, input="".join(f"{text}\0" for text in texts), encoding="utf-8")
    return list(map(float, printed.split()))

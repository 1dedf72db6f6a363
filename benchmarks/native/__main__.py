import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import compress
import edge_runtime
from benchmarks import native
from benchmarks.native.building import build_program
from compress.data.examples import Columns
from compress.measure.machine import cpu_name
from compress.measure.timing import time_calls
from compress.reporting.terminal import table
from compress.shipping.mobile_file import TEXT, PhoneFile
from compress.shipping.mobile_parity import ASCII
from compress.tasks import task_of
from edge_runtime.graph import OnnxGraph
from edge_runtime.manifest import GRAPH_FILE
from edge_runtime.text import pad

PASSES = 6


def cpp_seconds(bundle: Path, texts: list[str], work: Path) -> np.ndarray:
    program = build_program("overhead", work)
    printed = subprocess.check_output([program, bundle, str(PASSES)], input="\0".join(texts), text=True)
    return np.loadtxt(printed.splitlines()).T


def phone_seconds(bundle: Path, phone: PhoneFile, texts: list[str]) -> np.ndarray:
    """Both are called from Python, whose own small cost is in each."""
    graph, rows = OnnxGraph(bundle / GRAPH_FILE, threads=1), edge_runtime.load(bundle).encoder.encode(texts)
    ids = [{name: arrays[name] for name in graph.inputs} for arrays in (pad([row]) for row in rows)]
    strings = [{TEXT: np.array([text], object)} for text in texts]
    bare, whole = partial(graph.session.run, ["scores"]), partial(phone.session.run, ["label", "score", "scores"])
    return np.array(time_calls([(bare, ids), (whole, strings)], PASSES))


def overheads(host: str, seconds: np.ndarray) -> dict[str, Any]:
    (bare, whole), (bare_mean, whole_mean) = 1000 * np.median(seconds, 1), seconds.mean(1)
    added = {"added %, median": 100 * (whole / bare - 1), "added %, mean": 100 * (whole_mean / bare_mean - 1)}
    return {"host": host, "bare graph ms": bare, "text to answer ms": whole, **added}


def largest_difference(model: edge_runtime.Predictor, phone: PhoneFile, texts: list[str]) -> float:
    pairs = zip(model.output("scores", model.encoder.encode(texts)), map(phone.run, texts))
    return max(float(abs(scores - outputs["scores"][0]).max()) for scores, outputs in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=native.__doc__)
    parser.add_argument("model", help="a float classifier: a model, a checkpoint or a bundle")
    parser.add_argument("data", type=Path, help="a file of its inputs")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work/native"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/native.json"))
    arguments = parser.parse_args()
    bundle = compress.quantize(arguments.model, target="arm64", out=arguments.work / "bundle", overwrite=True).path
    written = compress.export(bundle, format="mobile", out=arguments.work / "phone", overwrite=True)
    model, phone = edge_runtime.load(bundle, threads=1), PhoneFile(written.path, threads=1)
    texts = [str(text) for text in task_of(model).read(arguments.data, Columns(no_labels=True)).texts]
    hosts = [
        overheads("C++", cpp_seconds(bundle, texts, arguments.work / "build")),
        overheads("phone file", phone_seconds(bundle, phone, texts)),
    ]
    differences = {name: largest_difference(model, phone, rows) for name, rows in (("data", texts), ("ASCII", ASCII))}
    results = {"cpu": cpu_name(), "rows": len(texts), "hosts": hosts, "largest phone score difference": differences}
    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    table(list(hosts[0]), (list(host.values()) for host in hosts))
    print("\nThe phone file's scores differ from the bundle's by at most", differences)


if __name__ == "__main__":
    main()

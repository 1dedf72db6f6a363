"""A classifier in Chromium against transformers.js on the original's INT8, and the host's share of the time.

It needs Node and Chromium.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import transformers
from playwright.sync_api import sync_playwright

import compress
import edge_runtime
from benchmarks.web.serving import serving
from compress.data.examples import Columns
from compress.measure.footprint import download_bytes, folder_bytes
from compress.measure.machine import cpu_name
from compress.reporting.terminal import table
from compress.shipping.web import PACKAGE
from compress.tasks import task_of
from edge_runtime.manifest import MANIFEST_FILE, read_manifest
from edge_runtime.text import pad

HERE = Path(__file__).parent.resolve()
WARM_UP_ROWS = 32
BARE = ", bare graph"

Times = dict[str, list[float]]


def install() -> None:
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-package-lock"], cwd=HERE, check=True)
    for command in (["install", "--ignore-scripts"], ["run", "build"]):
        subprocess.run(["npm", *command, "--silent"], cwd=PACKAGE, check=True)


def lay_out(site: Path, model: str, original: str, peer: Path) -> None:
    compress.export(model, format="web", out=site / "ours")
    (site / "bundle").mkdir()
    for name in (MANIFEST_FILE, *read_manifest(site / "ours").checksums):
        shutil.copy(site / "ours" / name, site / "bundle")
    transformers.AutoTokenizer.from_pretrained(original).save_pretrained(site / "peer")
    (site / "peer/onnx").mkdir()
    shutil.copy(peer / "config.json", site / "peer")
    shutil.copy(peer / "model_quantized.onnx", site / "peer/onnx")
    (site / "web").symlink_to(HERE)


def in_chromium(site: Path, job: dict[str, Any]) -> tuple[str, Times]:
    with serving(site, isolated=True) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(address)
        script = "async ({ rows, warmUp }) => (await import('/web/race.mjs')).race(rows, warmUp)"
        return browser.version, page.evaluate(script, job)


def in_node(bundle: Path, job: dict[str, Any]) -> Times:
    request = json.dumps(job | {"bundle": str(bundle)})
    return json.loads(subprocess.check_output(["node", HERE / "node.mjs"], input=request, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier's checkpoint, or its bundle for the web")
    parser.add_argument("data", type=Path, help="a file of its inputs")
    parser.add_argument("--original", default="distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    parser.add_argument("--peer", type=Path, required=True, help="the original as Optimum's INT8 folder")
    parser.add_argument("--rows", type=int, default=192)
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/web.json"))
    arguments = parser.parse_args()
    install()
    with TemporaryDirectory() as name:
        lay_out(site := Path(name), arguments.model, arguments.original, arguments.peer)
        model = edge_runtime.load(site / "bundle")
        task = task_of(model)
        texts = task.inputs(task.read(arguments.data, Columns(no_labels=True)).sample(WARM_UP_ROWS + arguments.rows))
        feeds = ({name: x[0].tolist() for name, x in pad([row]).items()} for row in model.encoder.encode(texts))
        rows = [{"text": text, "feeds": own} for text, own in zip(texts, feeds)]
        job = {"warmUp": rows[:WARM_UP_ROWS], "rows": rows[WARM_UP_ROWS:]}
        version, times = in_chromium(site, job)
        peers = [name for name in times if not name.startswith("compress")]
        times |= in_node(site / "bundle", job)
        sizes = {x: np.array([folder_bytes(site / x), download_bytes(site / x)]) / 1e6 for x in ("bundle", "peer")}
        score = compress.eval(site / "bundle", arguments.data).score

    ms = {name: np.array([np.median(each), np.mean(each)]) for name, each in times.items()}
    hosts = [name.removesuffix(BARE) for name in ms if name.endswith(BARE)]
    sections = {
        ("milliseconds", "median", "mean"): ms,
        ("times our time", "median", "mean"): {name: ms[name] / ms["compress"] for name in peers},
        ("% added by the host", "median", "mean"): {name: 100 * (ms[name] / ms[name + BARE] - 1) for name in hosts},
        ("MB", "stored", "zipped"): sizes | {"per cent": 100 * sizes["bundle"] / sizes["peer"]},
    }
    record: dict[str, Any] = {"cpu": cpu_name(), "chromium": version, "rows": len(job["rows"]), "score": score}
    for (title, *columns), figures in sections.items():
        table([title, *columns], [(name, *values) for name, values in figures.items()])
        record[title] = {name: dict(zip(columns, values.tolist())) for name, values in figures.items()}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()

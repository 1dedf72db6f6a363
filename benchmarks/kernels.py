"""One model under each way of multiplying: natively, in WebAssembly, and on emulated ARM CPUs.

It needs Node, and `compress emulator`.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

import edge_runtime
from benchmarks.chains import build
from compress.data.examples import Columns
from compress.devices.emulator import ARM_CORES, count_instructions
from compress.measure.footprint import median_seconds
from compress.reporting.terminal import table
from compress.tasks import task_of
from edge_runtime.text import pad

WEB = Path(__file__).with_name("web")
KERNELS = {
    "float": "export",
    "scale per token": "quantize --target arm64",
    "scale per row": "quantize --target web",
    "fixed range": "quantize --method mixed --data {data}",
    "fixed range as QDQ": "quantize --method static --data {data}",
}
TIMED_ROWS, WEB_ROWS, COUNTED_ROWS = 128, 16, 8


def web_milliseconds(bundles: list[Path], rows: list[dict[str, np.ndarray]]) -> list[float]:
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-package-lock"], cwd=WEB, check=True)
    job = {"graphs": [str(bundle / "model.onnx") for bundle in bundles], "rows": rows}
    request = json.dumps(job, default=lambda array: array[0].tolist())
    return json.loads(subprocess.check_output(["node", WEB / "time.mjs"], input=request, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model or checkpoint")
    parser.add_argument("data", type=Path, help="a file of its inputs")
    parser.add_argument("--peer", type=Path, help="the original as Optimum's INT8 folder, with its tokenizer")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work/kernels"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/kernels.json"))
    arguments = parser.parse_args()
    jobs = {name: (arguments.model, command) for name, command in KERNELS.items()}
    jobs |= {"Optimum's INT8": (arguments.peer, "export")} if arguments.peer else {}
    files = {"data": arguments.data}
    bundles = [build(model, [command], arguments.work / name, files)[0] for name, (model, command) in jobs.items()]
    model = edge_runtime.load(bundles[0])
    task = task_of(model)
    texts = task.inputs(task.read(arguments.data, Columns(no_labels=True)).sample(TIMED_ROWS))
    columns = {
        "kernels": list(jobs),
        "native ms": [1000 * seconds for seconds in median_seconds(list(map(str, bundles)), texts, {})],
        "web ms": web_milliseconds(bundles, [pad([row]) for row in model.encoder.encode(texts[:WEB_ROWS])]),
        **{f"{cpu}, millions": count_instructions(cpu, bundles, texts[:COUNTED_ROWS], {}) for cpu in ARM_CORES},
    }
    arguments.json.write_text(json.dumps(columns, indent=2) + "\n")
    table(list(columns), zip(*columns.values()))


if __name__ == "__main__":
    main()

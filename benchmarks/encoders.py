"""DistilBERT on SST-2: our methods beside the peers' INT8, timed in one run.

Models that are already in the work folder are reused, so an interrupted benchmark goes on.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.peers.environment import run_among_peers
from compress.reporting.terminal import table

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
STUDENT = "sentence-transformers/all-MiniLM-L6-v2"
LEARN = "--data {train} --eval {dev}"
# Each method is a chain of commands, of which each takes the last one's output.
HEADLINE = {
    "export": ["export"],
    "quantize": ["quantize"],
    "run-seed-0": [f"run {LEARN} --max-drop 1 --budget 15m --seed 0"],
    "run-seed-1": [f"run {LEARN} --max-drop 1 --budget 15m --seed 1"],
}
OTHERS = {
    "static": ["quantize --method static --data {train}"],
    "qat": ["quantize --method qat --data {train}"],
    "prune-2x": ["prune --speedup 2 --data {train}", "quantize"],
    "sparse-50": ["prune --sparsity 0.5 --data {train}", "quantize"],
    "sparse-2-4": ["prune --pattern 2:4 --data {train}", "quantize"],
    "shape": ["distill --student layers=4,hidden=312,heads=12,ffn=1200 --data {train} --budget 2m", "quantize"],
    "minilm-sparse-static": [
        f"distill --student {STUDENT} {LEARN} --budget 10m",
        f"prune --sparsity 0.5 {LEARN} --budget 3m",
        "quantize --method static --data {train}",
    ],
    "torchscript": ["export --format torchscript"],
    "torchscript-int8": ["export --format torchscript --int8"],
}


def build(commands: list[str], folder: Path, files: dict[str, Path]) -> tuple[Path, float]:
    """Return the method's final model, and the minutes that it took."""
    model: str | Path = MODEL
    minutes = 0.0
    for step, command in enumerate(commands):
        out, record = folder / str(step), folder / f"{step}.minutes"
        if not record.exists():
            verb, *flags = (word.format(**files) for word in command.split())
            began = time.monotonic()
            arguments = [sys.executable, "-m", "compress", verb, model, *flags, "--out", out, "--overwrite"]
            subprocess.run(arguments, check=True, stdout=sys.stderr)
            record.write_text(str((time.monotonic() - began) / 60))
        model, minutes = out / "bundle" if (out / "bundle").exists() else out, minutes + float(record.read_text())
    return Path(model), minutes


def show(results: dict[str, Any]) -> None:
    fields = ["name", "accuracy", "agreement", "p50_ms", "mean_ms", "p95_ms", "times_fastest_peer"]
    fields += ["size_mb", "download_mb", "minutes"]
    table(fields, [[model.get(field) for field in fields] for model in results["models"]])
    print(f"\n{results['examples']} sentences, batch 1, one thread of {results['cpu']}.")
    print("The ratio is the lower of the median's and the mean's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/train.tsv and sst2/dev.tsv")
    parser.add_argument("--all", action="store_true", help="every method, not only the headline ones")
    parser.add_argument("--only", nargs="+", choices=[*HEADLINE, *OTHERS], help="these methods")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/encoders.json"))
    arguments = parser.parse_args()
    files = {name: arguments.data / "sst2" / f"{name}.tsv" for name in ("train", "dev")}
    if missing := [file for file in files.values() if not file.is_file()]:
        parser.error(f"there is no file {missing[0]}")
    methods, work = HEADLINE | OTHERS, arguments.work
    names = dict.fromkeys(["export", *(arguments.only or (methods if arguments.all else HEADLINE))])
    built = {name: build(methods[name], work / name, files) for name in names}
    raced = work / "raced.json"
    ours = [folder for folder, _ in built.values()]
    run_among_peers(work / "venv", "benchmarks.peers.race", MODEL, *files.values(), work / "peers", raced, *ours)
    results = json.loads(raced.read_text())
    for model, (name, (_, minutes)) in zip(results["models"], built.items()):
        model.update(name=name, minutes=minutes)
    peers = [model for model in results["models"] if model["peer"]]
    for model in results["models"]:
        model["times_fastest_peer"] = min(peer[key] / model[key] for peer in peers for key in ("p50_ms", "mean_ms"))
    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    show(results)


if __name__ == "__main__":
    main()

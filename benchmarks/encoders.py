"""DistilBERT on SST-2: our methods beside the peers' INT8, timed in one run.

Models that are already in the work folder are reused, so an interrupted benchmark goes on.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.chains import build
from benchmarks.peers.environment import among_peers
from compress.reporting.terminal import table

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
STUDENT = "sentence-transformers/all-MiniLM-L6-v2"
LEARN = "--data {train} --eval {dev}"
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


def show(results: dict[str, Any]) -> None:
    fields = ["name", "accuracy", "agreement", "p50_ms", "mean_ms", "p95_ms", "times_fastest_peer"]
    fields += ["size_mb", "download_mb", "minutes"]
    table(fields, [[model.get(field) for field in fields] for model in results["models"]])
    print(f"\n{results['timed_rows']} sentences, batch 1, one thread of {results['cpu']}.")
    print("The ratio is the lower of the median's and the mean's.")
    show_other_loads("sentiment", results)


def show_other_loads(case: str, results: dict[str, Any]) -> None:
    for model in results["models"]:
        if ratios := model["under_other_loads"]:
            print(f"{case}, {model['name']}:", ", ".join(f"{ratio:.2f}x at {load}" for load, ratio in ratios.items()))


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
    built = {name: build(MODEL, methods[name], work / name, files) for name in names}
    results = among_peers(
        work / "venv",
        "race",
        model=MODEL,
        train=files["train"],
        judged=[files["dev"]],
        work=work / "peers",
        ours=[folder for folder, _ in built.values()],
        timed_tokens=25_000,
        score_every_peer=True,
    )
    for model, (name, (_, minutes)) in zip(results["models"], built.items()):
        model.update(name=name, minutes=minutes)
    for model in results["models"]:
        (comparison,) = model.pop("comparisons")
        model.update(accuracy=comparison["score"], agreement=comparison["agreement"])
    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    show(results)


if __name__ == "__main__":
    main()

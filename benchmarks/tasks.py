"""Each task of encoders: `run` beside the peers' INT8, judged on rows that it never saw."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.cases import CASES, Case
from benchmarks.chains import build
from benchmarks.encoders import show_other_loads
from benchmarks.finetuning import fine_tuned
from benchmarks.peers.environment import among_peers
from compress.reporting.terminal import table


def measure(name: str, case: Case, data: Path, work: Path) -> Any:
    files = case.files(data, work / name)
    model = fine_tuned(case.model, files["train"], work / name / "model") if case.is_fine_tuned_here else case.model
    judging = "--eval {dev}" if "dev" in files else ""
    searched = "-".join(["run", *case.limits.split()[1::2]])
    methods = {"export": "export", searched: f"run --data {{train}} {judging} {case.limits}"}
    built = [build(model, [command], work / name / method, files) for method, command in methods.items()]
    results = among_peers(
        work / "venv",
        "race",
        model=model,
        train=files["train"],
        judged=[files["unseen"], *([data / case.elsewhere] if case.elsewhere else [])],
        work=work / name / "peers",
        ours=[folder for folder, _ in built],
        timed_tokens=8000,
        score_every_peer=False,
    )
    for entry, method, (_, minutes) in zip(results["models"], methods, built):
        entry.update(name=method, minutes=minutes)
    return results


def show(results: dict[str, Any]) -> None:
    timed = ["p50_ms", "mean_ms", "times_fastest_peer", "size_mb"]
    table(
        ["case", "model", "rows", "metric", "score", "drop", "low", "high", *timed],
        [
            [
                case,
                model["name"],
                *map(seen.get, ("examples", "metric", "score", "drop")),
                *seen["interval"],
                *map(model.get, timed),
            ]
            for case, raced in results.items()
            for model in raced["models"]
            for seen in model["comparisons"]
        ],
    )
    for case, raced in results.items():
        show_other_loads(case, raced)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with conll2003, squad, stsb, wikiqa and imagenet_sample")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/tasks.json"))
    arguments = parser.parse_args()
    results = json.loads(arguments.json.read_text()) if arguments.json.exists() else {}
    for name in arguments.only:
        results[name] = measure(name, CASES[name], arguments.data, arguments.work)
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    show({name: results[name] for name in arguments.only})


if __name__ == "__main__":
    main()

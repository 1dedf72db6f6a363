"""How far `run --max-drop 1` gets beside the fastest peer, whether it keeps its limit, and what each technique adds.

It takes about five hours. Models that are already in the work folder are reused, so an interrupted benchmark goes on.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import generation, tasks
from benchmarks.cases import CASES, FINE_TUNED, SENTIMENT
from benchmarks.techniques import techniques
from compress.reporting.terminal import table

ENCODERS = {
    "sentiment": SENTIMENT,
    "tagging": replace(CASES["tagging"], limits="--budget 60m"),
    "answering": replace(CASES["answering"], limits="--budget 15m"),
    "embeddings": CASES["embeddings"],
    "reranking": CASES["reranking"],
    **FINE_TUNED,
}
PARTS = [*ENCODERS, "translation", "techniques"]


def measure(part: str, data: Path, work: Path) -> Any:
    if part == "techniques":
        return techniques(data, work / part)
    if part == "translation":
        return generation.search(generation.CASES["t5-small"], data, work / "t5-small")
    return tasks.measure(part, ENCODERS[part], data, work)


def show(results: dict[str, Any]) -> None:
    tasks.show({name: raced for name, raced in results.items() if name in ENCODERS})
    for part in ("translation", "techniques"):
        if rows := results.get(part):
            table(list(rows[0]), [list(row.values()) for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = "sst2, conll2003, squad, stsb, wikiqa, mrpc, wnut17 and wmt_en_de"
    parser.add_argument("data", type=Path, help=f"a folder with {sets}")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/frontier.json"))
    arguments = parser.parse_args()
    results = json.loads(arguments.json.read_text()) if arguments.json.exists() else {}
    for part in arguments.only:
        results[part] = measure(part, arguments.data, arguments.work)
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    show(results)


if __name__ == "__main__":
    main()

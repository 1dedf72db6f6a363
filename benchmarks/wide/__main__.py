import argparse
import json
from pathlib import Path
from typing import Any

import edge_runtime
from benchmarks import wide
from benchmarks.wide import hosts, verbs
from benchmarks.wide.cases import CASES
from compress.reporting.terminal import table

BUILT_CASE = "embeddings"


def measure(name: str, data: Path, work: Path, programs: dict[str, list[Any]]) -> dict[str, list[verbs.Row]]:
    case, bundle = CASES[name], work / "bundle"
    work.mkdir(parents=True, exist_ok=True)
    rows = [verbs.quantizing(case, bundle)]
    texts = case.inputs(edge_runtime.load(bundle), data)
    rows += verbs.using(bundle, texts, work)
    rows += verbs.building(case, texts, work) if name == BUILT_CASE else ()
    return {"verbs": rows, "hosts": list(hosts.in_hosts(case, bundle, texts, programs))}


def main() -> None:
    parser = argparse.ArgumentParser(description=wide.__doc__)
    folders = ", ".join(sorted({Path(case.data).parent.name for case in CASES.values()}))
    parser.add_argument("data", type=Path, help=f"a folder with {folders}")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work/wide"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/wide.json"))
    arguments = parser.parse_args()
    results = json.loads(arguments.json.read_text()) if arguments.json.exists() else {}
    programs = hosts.programs(arguments.work)
    for name in arguments.only:
        results[name] = measure(name, arguments.data.resolve(), arguments.work / name, programs)
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    for part in ("verbs", "hosts"):
        rows = [{"case": name} | row for name, measured in results.items() for row in measured[part]]
        table(list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    main()

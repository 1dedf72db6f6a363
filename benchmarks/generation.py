"""Models that write: what quantizing costs them, and their speed beside CTranslate2 and llama.cpp."""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

import compress
import edge_runtime
from benchmarks.chains import build
from benchmarks.peers.environment import among_peers
from compress.folders import REPORT_FILE
from compress.measure.footprint import folder_bytes
from compress.reporting.terminal import table
from compress.results import Report

PARTS = ("scores", "equality", "race")
TRAINING_PAIRS = 2000

Rows = list[dict[str, Any]]


def _all_news(data: Path) -> Rows:
    sides = ((data / f"wmt_en_de/newstest2013.{side}").read_text(encoding="utf-8").split("\n") for side in ("en", "de"))
    return [{"source": source, "target": target} for source, target in zip(*sides) if source]


def _news(data: Path) -> Rows:
    return _all_news(data)[TRAINING_PAIRS:]


def _wiki(data: Path) -> Rows:
    lines = (data / "wikitext2/wiki.valid.raw").read_text(encoding="utf-8").split("\n")
    return [{"text": line} for line in lines if len(line) > 200][::8]


def _articles(data: Path) -> Rows:
    with (data / "news_summaries/dev.jsonl").open(encoding="utf-8") as lines:
        return [{"source": row["article"], "target": row["summaries"]} for row in map(json.loads, lines)]


@dataclass(frozen=True)
class Case:
    model: str
    rows: Callable[[Path], Rows]
    prefix: str = ""
    methods: tuple[str, ...] = ("dynamic",)
    peer: str | None = "CTranslate2"


CASES = {
    "t5-small": Case("google-t5/t5-small", _news, "translate English to German: "),
    "gpt2": Case("openai-community/gpt2", _wiki, methods=("dynamic", "int4")),
    "smollm2": Case("HuggingFaceTB/SmolLM2-135M-Instruct", _wiki, methods=("dynamic", "int4"), peer="llama.cpp"),
    "flan-t5-base": Case("google/flan-t5-base", _articles, "summarize: ", peer=None),
    "bart-large-cnn": Case("facebook/bart-large-cnn", _articles, peer=None),
}


def bundles(case: Case, work: Path) -> dict[str, Path]:
    """None of them is given any data."""
    original, _ = build(case.model, [f"export --prefix '{case.prefix}'"], work / "fp32", {})
    # int4 is rounded in PyTorch.
    sources = {method: case.model if method == "int4" else original for method in case.methods}
    return {"fp32": original} | {
        x: build(model, [f"quantize --method {x}"], work / x, {})[0] for x, model in sources.items()
    }


def score(case: Case, data: Path, work: Path, most_rows: int | None) -> Any:
    rows, (original, *others) = case.rows(data)[:most_rows], bundles(case, work).items()
    compress.eval(original[1], rows, save=work / "baseline.json", overwrite=True)
    checks = {name: compress.check(folder, work / "baseline.json", rows).comparison for name, folder in others}
    return {name: {"size_mb": folder_bytes(dict(others)[name]) / 1e6, **dict(seen)} for name, seen in checks.items()}


def equality(case: Case, data: Path, work: Path) -> Any:
    """Return how many of the FP32 bundle's texts are transformers' own, token for token, and of how many."""
    ours: Any = edge_runtime.load(bundles(case, work)["fp32"])
    kind = transformers.AutoModelForSeq2SeqLM if ours.has_source else transformers.AutoModelForCausalLM
    theirs, tokenizer = (
        kind.from_pretrained(case.model, dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(case.model),
    )
    texts, same = [next(iter(row.values()))[: 80 * length] for length, row in enumerate(case.rows(data)[:3], 1)], []
    for options in ({"num_beams": beams, "max_new_tokens": 16, "min_new_tokens": 4} for beams in (1, 4)):
        for text, batched in zip(texts, ours(texts, **options)):
            inputs = tokenizer(case.prefix + text, return_tensors="pt")
            expected = theirs.generate(**inputs, **options)[0, 1 if ours.has_source else inputs.input_ids.shape[1] :]
            same.append(batched.ids == ours(text, **options).ids == expected.tolist())
    return [sum(same), len(same)]


def race(case: Case, data: Path, work: Path, llama_cpp: Path | None) -> Any:
    _, *ours = bundles(case, work).values()
    rows, tokenizer = case.rows(data), edge_runtime.load(ours[0]).encoder.tokenizer

    def openings(texts: list[str], tokens: int) -> list[str]:
        return [tokenizer.decode(ids[:tokens]) for x in texts if len(ids := tokenizer.encode(x).ids) > tokens]

    translates = "source" in rows[0]
    short = [row["source"] for row in rows[::10]] if translates else openings([row["text"] for row in rows], 32)[:16]
    long = openings([row["source"] for row in _articles(data)], 400)
    if case.peer == "llama.cpp":
        job = {"source": llama_cpp, "prompts": {"32 tokens": short[:8], "400 tokens": long[:4]}, "tokens": 64}
        return {
            "llama.cpp": among_peers(
                work.parent / "venv", "llama_cpp_race", model=case.model, work=work / "peer", ours=ours, **job
            )
        }
    alone = {"batch": 1, "threads": 1, "beams": 1, "tokens": 64}
    loads = [
        alone | {"texts": short, "tokens": None if translates else 64},
        alone | {"texts": long[:4]},
        alone | {"texts": short[:16], "threads": 2},
        alone | {"texts": short[:16], "beams": 4, "tokens": 32},
        alone | {"texts": short[:16], "batch": 8, "tokens": 32},
        {"texts": long[:8], "batch": 8, "threads": 2, "beams": 4, "tokens": 32},
    ]
    scored = [list(row.values()) for row in rows] if translates else []
    return among_peers(
        work.parent / "venv", "writing", model=case.model, work=work / "peer", ours=ours, loads=loads, scored=scored
    )


def search(case: Case, data: Path, work: Path) -> Rows:
    """Race what `run` makes of a translator, and its plain INT8. Their scores are those of `run`'s own report."""
    work.mkdir(parents=True, exist_ok=True)
    files, pairs = {name: work / f"{name}.jsonl" for name in ("train", "dev")}, _all_news(data)
    for file, rows in zip(files.values(), (pairs[:TRAINING_PAIRS], pairs[TRAINING_PAIRS:])):
        file.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    command = f"run --prefix '{case.prefix}' --data {{train}} --eval {{dev}} --budget 30m"
    found, _ = build(case.model, [command], work / "run", files)
    ours, texts = [bundles(case, work)["dynamic"], found], [row["source"] for row in case.rows(data)[::10]]
    alone = {"texts": texts, "batch": 1, "threads": 1, "beams": 1, "tokens": None}
    raced = among_peers(
        work.parent / "venv", "writing", model=case.model, work=work / "peer", ours=ours, loads=[alone], scored=[]
    )
    (load,), report = raced["loads"], Report.model_validate_json((found.parent / REPORT_FILE).read_bytes())
    return [
        {"method": method, "size_mb": folder_bytes(folder) / 1e6, "peer_ms": load["peer"]["p50_ms"], **timing}
        | candidate.comparison.model_dump(include={"examples", "original_score", "score", "agreement"})
        for method, folder, timing, candidate in zip(
            ("quantize", "run"), ours, load["ours"], (report.candidates[0], report.chosen)
        )
    ]


def show(results: dict[str, Any]) -> None:
    figures = ["size_mb", "examples", "metric", "original_score", "score", "drop", "agreement", "estimated_drop"]
    scores = [
        [name, method, *map(seen.get, figures)]
        for name, x in results.items()
        for method, seen in x.get("scores", {}).items()
    ]
    table(["model", "method", *figures], scores)
    table(
        ["model", "same as transformers", "of"],
        [[name, *x["equality"]] for name, x in results.items() if "equality" in x],
    )
    settings = ["prompt_tokens", "tokens", "batch", "beams", "threads"]
    table(
        ["model", "method", *settings, "peer_ms", "ms", "times_peer"],
        [
            [name, method, *map(load.get, settings), load["peer"]["p50_ms"], timing["p50_ms"], timing["times_peer"]]
            for name, result in results.items()
            for load in result.get("race", {}).get("loads", ())
            for method, timing in zip(CASES[name].methods, load["ours"])
        ],
    )
    if rows := [row for result in results.values() for row in result.get("race", {}).get("llama.cpp", ())]:
        table(list(rows[0]), [list(row.values()) for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wmt_en_de, wikitext2 and news_summaries")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, help="score at most this many")
    parser.add_argument("--llama-cpp", type=Path, help="its source. Install llama-cpp-python among the peers too")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/generation.json"))
    arguments = parser.parse_args()
    for name in arguments.only:
        case, found = CASES[name], {}
        if "scores" in arguments.parts:
            found["scores"] = score(case, arguments.data, arguments.work / name, arguments.rows)
        if "equality" in arguments.parts:
            found["equality"] = equality(case, arguments.data, arguments.work / name)
        if "race" in arguments.parts and case.peer and (case.peer != "llama.cpp" or arguments.llama_cpp):
            found["race"] = race(case, arguments.data, arguments.work / name, arguments.llama_cpp)
        results = json.loads(arguments.json.read_text()) if arguments.json.exists() else {}
        results[name] = results.get(name, {}) | found
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    show(results)


if __name__ == "__main__":
    main()

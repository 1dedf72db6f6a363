"""Timing a verb as a new process and as a Python call, from one description of it."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import compress
import edge_runtime
from benchmarks.wide.cases import FEW_ROWS, WRITTEN_TOKENS, Case, save_rows, writes
from edge_runtime.text import Text

Row = dict[str, Any]
# A check of a few rows ends so, after doing all of its work.
LIMIT_MISSED = 1


def as_command(verb: str, *positional: Any, **options: Any) -> float:
    words = [str(word) for item in positional for word in (item if isinstance(item, list) else [item])]
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    began = time.perf_counter()
    ended = subprocess.run([sys.executable, "-m", "compress", verb, *words], stdout=subprocess.DEVNULL)
    if ended.returncode != LIMIT_MISSED:
        ended.check_returncode()
    return time.perf_counter() - began


def as_call(verb: str, *positional: Any, **options: Any) -> float:
    function = getattr(compress, verb)
    began = time.perf_counter()
    function(*positional, **options)
    return time.perf_counter() - began


def both(verb: str, rows: int | None, /, *positional: Any, **options: Any) -> Row:
    command, call = (way(verb, *positional, **options) for way in (as_command, as_call))
    return {"verb": verb, "rows": rows, "command_s": command, "python_s": call}


def quantizing(case: Case, bundle: Path) -> Row:
    compress.inspect(case.model)  # so that no download is timed
    seconds = as_command("quantize", case.model, out=bundle, overwrite=True, **case.building)
    return {"verb": "quantize", "rows": None, "command_s": seconds, "python_s": None}


def using(bundle: Path, texts: list[Text], work: Path) -> Iterator[Row]:
    decoding = {"max_new_tokens": WRITTEN_TOKENS} if writes(edge_runtime.load(bundle)) else {}
    yield both("inspect", None, bundle)
    yield both("predict", 1, bundle, [texts[0]] if isinstance(texts[0], str) else list(texts[0]), **decoding)
    for rows in (FEW_ROWS, len(texts)):
        reading, baseline = save_rows(texts[:rows], work / f"{rows}.jsonl") | decoding, work / f"{rows}.json"
        yield both("eval", rows, bundle, save=baseline, overwrite=True, **reading)
        yield both("check", rows, bundle, baseline=baseline, **reading)
    yield both("bench", FEW_ROWS, bundle, rows=FEW_ROWS, batch_size=FEW_ROWS, **reading)


def building(case: Case, texts: list[Text], work: Path) -> Iterator[Row]:
    """These cost what the model's size, the steps or the budget say, whatever the task."""
    out: dict[str, Any] = {"out": work / "built", "overwrite": True} | case.building
    reading = save_rows(texts, work / "all.jsonl") | out
    yield both("export", None, case.model, **out)
    yield both("quantize", None, case.model, **out)
    yield both("prune", len(texts), case.model, speedup=2, **reading)
    yield both("distill", len(texts), case.model, student="layers=2", steps=10, **reading)
    yield both("run", len(texts), case.model, budget="1m", **reading)
    yield both("report", None, out["out"], out=work / "report.html", overwrite=True)

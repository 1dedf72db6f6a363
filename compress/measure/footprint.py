"""What a stored model costs: time, memory and bytes. This file also runs on devices, which have only the runtime."""

import json
import subprocess
import sys
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import edge_runtime
from compress.errors import CompressError
from compress.measure.timing import time_calls
from edge_runtime.text import Text

# On Linux, getrusage would report the peak of the process that started this one.
_SCRIPT = """
import json, re, sys, time
began = time.perf_counter()
from {module} import {function} as load
text, options = json.load(sys.stdin)
load(__import__("pathlib").Path(sys.argv[1]), int(sys.argv[2]))([text], **options)
seconds, peak = time.perf_counter() - began, None
if sys.platform == "linux":
    peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
elif sys.platform == "darwin":
    peak = __import__("resource").getrusage(0).ru_maxrss
print(json.dumps([seconds, peak]))
"""


def time_folders(
    folders: list[tuple[str, str]], texts: list[Text], options: dict[str, Any], threads: int, batch: int
) -> list[dict[str, Any]]:
    """Each folder comes with the full name of the function that loads it."""
    names = [loader.rpartition(".") for _, loader in folders]
    models = [getattr(import_module(m), f)(Path(folder), threads) for (folder, _), (m, _, f) in zip(folders, names)]
    models = [partial(model, **options) for model in models]
    batches = [texts[start : start + batch] for start in range(0, len(texts), batch)]
    singly = time_calls([(model, [[text] for text in texts]) for model in models])
    batched = time_calls([(model, batches) for model in models], warm_up=1)
    starts = [cold_start(Path(folder), threads, loader, texts[0], options) for folder, loader in folders]
    return [
        {
            "seconds": x.tolist(),
            "rows_per_second": len(texts) / y.sum(),
            "load_seconds": load,
            "peak_mb": peak and peak / 1e6,
            **(_writing_speed(model, texts, x) if "max_new_tokens" in options else {}),
        }
        for model, x, y, (load, peak) in zip(models, singly, batched, starts)
    ]


def _writing_speed(model: Callable[..., Any], texts: list[Text], seconds: np.ndarray) -> dict[str, float | None]:
    (first,) = time_calls([(partial(model, max_new_tokens=1), texts)])
    later = sum(len(answer.ids) - 1 for answer in model(texts))
    rate = later / (seconds.sum() - first.sum()) if later and seconds.sum() > first.sum() else None
    return {"first_token_ms": 1000 * float(np.median(first)), "tokens_per_second": rate}


def median_seconds(bundles: list[str], texts: list[Text], options: dict[str, Any]) -> list[float]:
    contenders = [
        (partial(edge_runtime.load(bundle, threads=1), **options), [[text] for text in texts]) for bundle in bundles
    ]
    return [float(np.median(seconds)) for seconds in time_calls(contenders)]


def cold_start(
    folder: Path, threads: int, loader: str, text: Text, options: dict[str, Any]
) -> tuple[float, int | None]:
    """Return the seconds, imports included, and the peak bytes of memory where the system tells."""
    module, _, function = loader.rpartition(".")
    first = options | {"max_new_tokens": 1} if "max_new_tokens" in options else options
    script = _SCRIPT.format(module=module, function=function)
    done = subprocess.run(
        [sys.executable, "-c", script, folder, str(threads)],
        input=json.dumps([text, first]),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CompressError(f"A new process could not load {folder}: {done.stderr.strip().splitlines()[-1:]}")
    seconds, peak = json.loads(done.stdout)
    return seconds, peak


def folder_bytes(folder: Path) -> int:
    """Or of a single file."""
    return sum(path.stat().st_size for path in (folder, *folder.rglob("*")) if path.is_file())


def download_bytes(folder: Path) -> int:
    """Return the folder's size under zip's compression. Zeros make a download smaller, not a model faster."""
    total = 0
    for path in filter(Path.is_file, folder.rglob("*")):
        compressor = zlib.compressobj(level=4, strategy=zlib.Z_FILTERED)
        with path.open("rb") as file:
            while chunk := file.read(1 << 22):
                total += len(compressor.compress(chunk))
        total += len(compressor.flush())
    return total

"""What it costs a new process to load a model and answer once."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

from compress.errors import CompressError
from edge_runtime.text import Text

# On Linux, getrusage would report the peak of the process that started this one.
_SCRIPT = """
import json, re, sys, time
began = time.perf_counter()
from {module} import {function} as load
load(__import__("pathlib").Path(sys.argv[1]), int(sys.argv[2]))([json.load(sys.stdin)])
seconds, peak = time.perf_counter() - began, None
if sys.platform == "linux":
    peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
elif sys.platform == "darwin":
    peak = __import__("resource").getrusage(0).ru_maxrss
print(json.dumps([seconds, peak]))
"""


def cold_start(folder: Path, threads: int, loader: str, text: Text) -> tuple[float, int | None]:
    """Return the seconds, imports included, and the peak bytes of memory where the system tells."""
    module, _, function = loader.rpartition(".")
    script = _SCRIPT.format(module=module, function=function)
    done = subprocess.run(
        [sys.executable, "-c", script, folder, str(threads)], input=json.dumps(text), capture_output=True, text=True
    )
    if done.returncode:
        raise CompressError(f"A new process could not load {folder}: {done.stderr.strip().splitlines()[-1:]}")
    seconds, peak = json.loads(done.stdout)
    return seconds, peak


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

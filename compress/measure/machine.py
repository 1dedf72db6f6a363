"""Naming the machine that a figure was measured on."""

import platform
import re
import subprocess
from pathlib import Path


def cpu_name() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    info = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    found = re.search(r"^(?:model name|Model)\s*:\s*(.+)$", info, re.MULTILINE)
    name = found[1] if found else platform.processor() or platform.machine()
    # These decide how fast INT8 is, and virtual machines often hide the model that would imply them.
    features = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm") if flag in info]
    return f"{name} ({features[-1]})" if features else name


def is_arm() -> bool:
    return platform.machine().lower() in ("arm64", "aarch64")

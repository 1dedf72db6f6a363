"""Compiling the benchmarks' C++ programs, with the libraries that .ci/cpp fetches."""

import platform
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
LIBRARIES = HERE.parents[1] / "build/cpp-libraries" / platform.machine()


def build_program(name: str, work: Path) -> Path:
    settings = [f"-DCMAKE_PREFIX_PATH={LIBRARIES}", "-DCMAKE_BUILD_TYPE=Release"]
    for arguments in (["-S", str(HERE), "-B", str(work), *settings], ["--build", str(work), "--target", name]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return work / name

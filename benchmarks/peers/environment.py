"""Installing the peers apart from compress, and running a module among them."""

import os
import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# OpenVINO and NNCF send telemetry unless they believe that they run in CI.
QUIET = {"CI": "true", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false"}


def run_among_peers(folder: Path, module: str, *arguments: object) -> None:
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not folder.exists():
        venv.create(folder, with_pip=True)
    same_runtime = f"onnxruntime=={version('onnxruntime')}"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS, same_runtime], check=True)
    subprocess.run([python, "-m", module, *map(str, arguments)], check=True, env=os.environ | QUIET)

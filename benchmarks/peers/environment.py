"""Installing the peers apart from compress, and running a function among them."""

import json
import os
import subprocess
import venv
from importlib.metadata import version
from pathlib import Path
from typing import Any

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# OpenVINO and NNCF send telemetry unless they believe that they run in CI.
QUIET = {"CI": "true", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false"}


def among_peers(folder: Path, name: str, **arguments: Any) -> Any:
    """Call the function of this name, in the module of this name."""
    python, results = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder.with_name(f"{name}.json")
    if not folder.exists():
        venv.create(folder, with_pip=True)
    same_runtime = f"onnxruntime=={version('onnxruntime')}"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS, same_runtime], check=True)
    command = [str(python), "-m", "benchmarks.peers", name, str(results)]
    subprocess.run(command, input=json.dumps(arguments, default=str), text=True, check=True, env=os.environ | QUIET)
    return json.loads(results.read_text())

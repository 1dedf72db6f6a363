"""Building a model by a chain of commands. What is already in the work folder is reused."""

import shlex
import subprocess
import sys
import time
from pathlib import Path


def build(model: str | Path, commands: list[str], folder: Path, files: dict[str, Path]) -> tuple[Path, float]:
    """Each command takes the last one's output. Return the final model, and the minutes that it took."""
    minutes = 0.0
    for step, command in enumerate(commands):
        out, record = folder / str(step), folder / f"{step}.minutes"
        if not record.exists():
            verb, *flags = (word.format(**files) for word in shlex.split(command))
            began = time.monotonic()
            arguments = [sys.executable, "-m", "compress", verb, model, *flags, "--out", out, "--overwrite"]
            subprocess.run(arguments, check=True, stdout=sys.stderr)
            record.write_text(str((time.monotonic() - began) / 60))
        model, minutes = out / "bundle" if (out / "bundle").exists() else out, minutes + float(record.read_text())
    return Path(model), minutes

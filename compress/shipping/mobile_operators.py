"""Finding the library of ONNX Runtime Extensions, whose operators tokenize inside a phone file."""

import shlex
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from compress.errors import InputError

PACKAGE = "onnxruntime_extensions"


def operator_library() -> str:
    """The newest wheel is for Python 3.13, so it cannot be imported. ONNX Runtime can still load its library."""
    package = find_spec(PACKAGE)
    if package and package.origin and (library := next(Path(package.origin).parent.glob("_extensions*.so"), None)):
        return str(library)
    into = ["--python-version", "3.13", "--target", sysconfig.get_path("platlib")]
    command = shlex.join([sys.executable, "-m", "pip", "install", "--no-deps", *into, PACKAGE])
    raise InputError(f"A phone file needs ONNX Runtime Extensions. Except on Windows, get it with: {command}")

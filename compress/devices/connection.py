"""A Python process somewhere else, which is sent the runtime, answers calls, and leaves nothing behind."""

import io
import subprocess
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import edge_runtime
from compress.devices import worker
from compress.devices.wire import receive, send
from compress.errors import CompressError, InputError
from edge_runtime.graph import Arrays

# The folder goes when the connection does, however that ends.
BOOTSTRAP = """
import io, os, signal, sys, tempfile, zipfile
if sys.version_info < (3, 11): sys.exit("Python 3.11 or newer is needed, and this is " + sys.version.split()[0])
for name in ("SIGHUP", "SIGTERM"): signal.signal(getattr(signal, name, signal.SIGTERM), lambda *_: sys.exit(1))
sys.dont_write_bytecode = True
with tempfile.TemporaryDirectory(prefix="compress-") as folder:
    zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))).extractall(folder)
    os.chdir(folder)
    sys.path.insert(0, folder)
    from compress.devices.worker import serve
    serve()
"""
SHIPPED = ("errors", "devices/wire", "devices/worker", "measure/footprint", "measure/machine", "measure/timing")
CHUNK_BYTES = 2**23
CLOSING_SECONDS = 30


class Here:
    """This machine, as a device."""

    def put(self, folder: Path) -> str:
        return str(folder)

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)


class Remote(Here):
    def __init__(self, name: str, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.name, self._requests, self._replies, self._numbers = name, requests, replies, count()

    def put(self, folder: Path) -> str:
        """Copy a bundle over, and return its name there."""
        there = f"bundle-{next(self._numbers)}"
        for path in filter(Path.is_file, folder.iterdir()):
            with path.open("rb") as file:
                for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                    self.call(worker.append_to_file, f"{there}/{path.name}", chunk)
        return there

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function` must be in one of the `SHIPPED` files."""
        send(self._requests, [function.__module__, function.__name__, arguments])
        reply = receive(self._replies)
        if "error" in reply:
            raise CompressError(f"On {self.name}: {reply['error']}")
        return reply["result"]


@dataclass(frozen=True)
class RemoteGraph:
    device: Here
    bundle: str
    is_encoder: bool = False

    def run(self, inputs: Arrays) -> Arrays:
        return self.device.call(worker.run_graph, self.bundle, inputs, self.is_encoder)


@contextmanager
def connect(name: str, command: Sequence[str]) -> Iterator[Remote]:
    """`command` must start a Python that runs `BOOTSTRAP`."""
    with TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        except FileNotFoundError as error:
            raise InputError(f"Reaching {name} needs the program {command[0]}, which is not installed.") from error
        assert process.stdin is not None and process.stdout is not None
        greeted = False
        try:
            code = _code()
            process.stdin.write(b"%d\n" % len(code) + code)
            process.stdin.flush()
            # A login may print a banner first.
            if not (greeted := worker.GREETING in process.stdout):
                raise EOFError
            yield Remote(name, process.stdin, process.stdout)
        except (EOFError, BrokenPipeError) as error:
            _close(process)
            errors.seek(0)
            raise _failure(name, errors.read().decode(errors="replace"), greeted) from error
        finally:
            _close(process)


def _code() -> bytes:
    archive, ours = io.BytesIO(), Path(__file__).parents[1]
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in Path(edge_runtime.__file__).parent.glob("*.py"):
            zipped.write(path, f"edge_runtime/{path.name}")
        for module in SHIPPED:
            zipped.write(ours / f"{module}.py", f"compress/{module}.py")
        for package in ("compress", "compress/devices", "compress/measure"):
            zipped.writestr(f"{package}/__init__.py", "")
    return archive.getvalue()


def _close(process: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    try:
        process.wait(CLOSING_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()


def _failure(name: str, printed: str, greeted: bool) -> CompressError:
    reason = (printed.strip().splitlines() or ["it gave no reason"])[-1].rstrip(".")
    if greeted:
        return CompressError(f"The connection to {name} ended early: {reason}.")
    if "No module named" in reason:
        advice = 'There, run: pip install numpy onnxruntime "tokenizers<1". For another Python, add its path to --on'
        return InputError(f"{name} lacks a package ({reason}). {advice}.")
    return InputError(f"Cannot start Python on {name}: {reason}.")

"""Output folders: they appear whole or not at all, and never replace what is not ours."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from compress.errors import InputError
from edge_runtime.manifest import ENCODER_FILE, GRAPH_FILE, MANIFEST_FILE, TOKENIZER_FILE, WEIGHTS_FILE

CHECKPOINT_FILE = "checkpoint.json"
EXPORT_FILE = "export.json"
REPORT_FILE = "report.json"
OUR_NAMES = {
    *(MANIFEST_FILE, CHECKPOINT_FILE, EXPORT_FILE, REPORT_FILE, GRAPH_FILE, ENCODER_FILE, WEIGHTS_FILE, TOKENIZER_FILE),
    *("model.safetensors", "model.pt", "config.json", "tokenizer_config.json"),
    *("bundle", "closest", "checkpoint", "report.html", "recipe.yaml", ".DS_Store"),
    *("index.html", "demo.css", "demo.js", "worker.js", "edge-runtime.js"),
    *("ort-wasm-simd-threaded.wasm", "licenses.txt"),
}


def stored_format(folder: Path) -> str | None:
    """Return the name of the format, such as `compress-bundle`, if we wrote this folder."""
    for name in (MANIFEST_FILE, CHECKPOINT_FILE, EXPORT_FILE, REPORT_FILE):
        with suppress(OSError, ValueError, KeyError, TypeError):
            found = str(json.loads((folder / name).read_bytes())["format"])
            if found.startswith("compress-"):
                return found
    return None


def check_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(f"{path} has format version {found}, and this compress reads up to {newest}. Upgrade it.")


class Output:
    """A folder to be written. Work goes on in a hidden folder beside it, which only a resumable job leaves behind."""

    def __init__(self, path: str | Path, overwrite: bool) -> None:
        self.shown = Path(path)
        self.path = self.shown.resolve()
        self.work = self.path.with_name(f".{self.path.name}.work")
        self.staged = self.work / "staged"
        self.overwrite = overwrite
        self.job = self.work / "job"
        self._check()

    def _check(self) -> None:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        if stored_format(self.path) is None:
            raise InputError(f"{self.shown} exists and was not written by compress. Choose another --out.")
        if not self.overwrite:
            raise InputError(f"{self.shown} already holds a result. Add --overwrite to replace it.")
        if foreign := next((path for path in self.path.rglob("*") if path.name not in OUR_NAMES), None):
            raise InputError(f"{foreign} was not written by compress and would be lost. Move it, or change --out.")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the folder to fill. It takes the output's place if the block ends without an error."""
        new_parents = [parent for parent in self.path.parents if not parent.exists()]
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.work / "lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"Another compress is writing {self.shown}. Wait, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.shown}: {error.strerror}. Choose another --out.") from error
        try:
            with lock:
                shutil.rmtree(self.staged, ignore_errors=True)
                self.staged.mkdir()
                yield self.staged
                self._check()
                self._swap()
                shutil.rmtree(self.job, ignore_errors=True)
        finally:
            shutil.rmtree(self.staged, ignore_errors=True)
            if not self.job.exists():
                shutil.rmtree(self.work, ignore_errors=True)
                for parent in new_parents:
                    with suppress(OSError):
                        parent.rmdir()

    def _swap(self) -> None:
        replaced = self.work / "replaced"
        shutil.rmtree(replaced, ignore_errors=True)
        if self.path.exists():
            self.path.rename(replaced)
        self.staged.rename(self.path)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves either the old one or the new."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Output folders: they appear whole or not at all, and never replace what is not ours."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from compress.errors import CompressError, InputError, is_out_of_space
from edge_runtime.manifest import ENCODER_FILE, GRAPH_FILE, MANIFEST_FILE, TOKENIZER_FILE, WEIGHTS_FILE, read_at_most

CHECKPOINT_FILE = "checkpoint.json"
EXPORT_FILE = "export.json"
REPORT_FILE = "report.json"
CURVE = "curve"
# With less than this free, a disk is full.
FULL_BYTES = 2**16
OUR_NAMES = {
    *(MANIFEST_FILE, CHECKPOINT_FILE, EXPORT_FILE, REPORT_FILE, GRAPH_FILE, ENCODER_FILE, WEIGHTS_FILE, TOKENIZER_FILE),
    *("model.safetensors", "model.pt", "config.json", "tokenizer_config.json"),
    *("bundle", "closest", "checkpoint", CURVE, "report.html", "recipe.yaml", ".DS_Store"),
    *("index.html", "demo.css", "demo.js", "worker.js", "edge-runtime.js"),
    *("ort-wasm-simd-threaded.wasm", "licenses.txt"),
}


def stored_format(folder: Path) -> str | None:
    """Return the name of the format, such as `compress-bundle`, if we wrote this folder."""
    for name in (MANIFEST_FILE, CHECKPOINT_FILE, EXPORT_FILE, REPORT_FILE):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            found = str(json.loads(read_at_most(folder / name))["format"])
            if found.startswith("compress-"):
                return found
    return None


def _is_ours(path: Path) -> bool:
    return path.name in OUR_NAMES or (path.parent.name == CURVE and stored_format(path) is not None)


def check_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(f"{path} has format version {found}, and this compress reads up to {newest}. Upgrade it.")


class Output:
    """A folder to be written. Work goes on in a hidden folder beside it, which only a resumable job leaves behind."""

    def __init__(self, path: str | Path, overwrite: bool) -> None:
        self.shown = Path(path)
        self.path = self.shown.resolve()
        # The finished folder takes the output's place, and neither of these can give its place up.
        if os.path.ismount(self.path) or Path.cwd().is_relative_to(self.path):
            raise InputError(f"{path} is the current folder or a mount point. Name one in it: --out {self.shown}/model")
        self.work = self.path.with_name(f".{self.path.name}.work")
        self.staged = self.work / "staged"
        self.overwrite = overwrite
        self.job = self.work / "job"
        self._replaced = self.work / "replaced"
        check_writable(self.path, self.shown)
        self._check()

    def _check(self) -> None:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        if stored_format(self.path) is None:
            raise InputError(f"{self.shown} exists and was not written by compress. Choose another --out.")
        if not self.overwrite:
            raise InputError(f"{self.shown} already holds a result. Add --overwrite to replace it.")
        if foreign := next((path for path in self.path.rglob("*") if not _is_ours(path)), None):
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
        # Cleaning up is done under the lock too, or it could take the next writer's files.
        with lock:
            try:
                self._restore()
                self._check()
                shutil.rmtree(self.staged, ignore_errors=True)
                self.staged.mkdir()
                with self._minding_space():
                    yield self.staged
                self._check()
                self._swap()
            finally:
                self._clean_up(new_parents)

    @contextmanager
    def _minding_space(self) -> Iterator[None]:
        """numpy and torch report a full disk only as a short write."""
        try:
            yield
        except Exception as error:
            is_full = not isinstance(error, CompressError) and shutil.disk_usage(self.work).free < FULL_BYTES
            if not is_full and not is_out_of_space(error):
                raise
            where = getattr(error, "filename", None) or self.shown
            raise CompressError(
                f"The disk has no room for {where}. Free some space, and repeat the command."
            ) from error

    def _swap(self) -> None:
        shutil.rmtree(self._replaced, ignore_errors=True)
        if self.path.exists():
            self.path.rename(self._replaced)
        self.staged.rename(self.path)
        shutil.rmtree(self.job, ignore_errors=True)

    def _restore(self) -> None:
        """Put back the earlier result, if a swap was stopped half-way."""
        if self._replaced.exists() and not self.path.exists():
            self._replaced.rename(self.path)

    def _clean_up(self, new_parents: list[Path]) -> None:
        self._restore()
        shutil.rmtree(self.staged, ignore_errors=True)
        if not self.job.exists():
            shutil.rmtree(self.work, ignore_errors=True)
            for parent in new_parents:
                with suppress(OSError):
                    parent.rmdir()


def check_writable(path: Path, shown: Path) -> None:
    """Refuse, before any work is done, a place where nothing can be made."""
    folder = next(parent for parent in path.resolve().parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise InputError(f"Cannot write {shown}: {folder} is not a folder. Choose another place.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {shown}: {folder} is read-only. Choose another place.")


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves either the old one or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

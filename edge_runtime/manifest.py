"""The manifest: what a bundle holds, and proof that its files are whole."""

import errno
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = "compress-bundle"
FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
ENCODER_FILE = "encoder.onnx"
WEIGHTS_FILE = "weights.bin"
MAX_MANIFEST_BYTES = 2**26
MAX_LENGTH = 2**24
_REPAIR = "Copy or build the bundle again."


class BundleError(ValueError):
    """The folder is not a bundle that this runtime can run."""


@dataclass(frozen=True)
class Manifest:
    task: str
    labels: list[str]
    max_length: int
    precision: str
    target: str
    checksums: dict[str, str]
    references: list[dict[str, Any]]
    settings: dict[str, Any] = field(default_factory=dict)
    format: str = FORMAT
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        kinds = {str: ("task", "precision", "target"), list: ("labels", "references"), dict: ("checksums", "settings")}
        for kind, names in kinds.items():
            if wrong := [name for name in names if not isinstance(getattr(self, name), kind)]:
                raise TypeError(f"{wrong[0]} is not a {kind.__name__}")
        if not all(isinstance(label, str) for label in self.labels):
            raise TypeError("a label is not a str")
        if not isinstance(self.max_length, int) or not 0 <= self.max_length <= MAX_LENGTH:
            raise ValueError(f"max_length is not a count up to {MAX_LENGTH:,}")


def read_at_most(path: Path, limit: int = MAX_MANIFEST_BYTES) -> bytes:
    """A pipe or a device states no size, so it is read only as far as the limit."""
    content = bytearray()
    with path.open("rb") as file:
        while path.stat().st_size <= limit and len(content) <= limit:
            if not (chunk := file.read(2**20)):
                return bytes(content)
            content += chunk
    raise OSError(errno.EFBIG, f"it is over the limit of {limit >> 20:,} MiB")


@contextmanager
def opening(what: Path) -> Iterator[None]:
    """Whatever a library makes of a bundle's contents, the caller sees a `BundleError`."""
    try:
        yield
    except (BundleError, ImportError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # tokenizers may panic, which is no Exception
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0][:300]
        problem = "cannot be read" if isinstance(error, PermissionError) else "is damaged"
        raise BundleError(f"{what} {problem} ({reason}). {_REPAIR}") from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of a bundle, once every file matches its checksum."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        hint = f" Did you mean {folder / 'bundle'}?" if (folder / "bundle" / MANIFEST_FILE).is_file() else ""
        raise BundleError(f"{folder} is not a bundle: it has no {MANIFEST_FILE}.{hint}")
    with opening(path):
        fields = json.loads(read_at_most(path))
        known = fields["format"] == FORMAT
        if not known or fields["format_version"] > FORMAT_VERSION:
            advice = f"This runtime reads version {FORMAT_VERSION}: upgrade it." if known else "It is not a bundle."
            raise BundleError(f"{folder} has format {fields['format']}, version {fields['format_version']}. {advice}")
        manifest = Manifest(**fields)
    with opening(folder):
        _verify(folder, manifest.checksums)
    return manifest


def _verify(folder: Path, checksums: dict[str, str]) -> None:
    present, home = {path.name for path in folder.iterdir() if path.is_file()}, folder.resolve()
    # A cache, such as the hub's, keeps a whole bundle as links.
    is_cached = not (folder / MANIFEST_FILE).resolve().is_relative_to(home)
    for name in sorted({GRAPH_FILE, *checksums} | (present & {TOKENIZER_FILE, ENCODER_FILE, WEIGHTS_FILE})):
        if name not in present:
            raise BundleError(f"{folder} lacks {name}. {_REPAIR}")
        if not is_cached and not (folder / name).resolve().is_relative_to(home):
            raise BundleError(f"{folder / name} is a link to a file outside the bundle. Put a copy in its place.")
        if checksum(folder / name) != checksums.get(name):
            raise BundleError(f"{folder / name} does not match its checksum. {_REPAIR}")

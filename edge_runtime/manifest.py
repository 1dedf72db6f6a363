"""The manifest: what a bundle holds, and proof that its files are whole."""

import hashlib
import json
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


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of a bundle, once every file matches its checksum."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        hint = f" Did you mean {folder / 'bundle'}?" if (folder / "bundle" / MANIFEST_FILE).is_file() else ""
        raise BundleError(f"{folder} is not a bundle: it has no {MANIFEST_FILE}.{hint}")
    try:
        fields = json.loads(path.read_bytes())
        known = fields["format"] == FORMAT
        newer = fields["format_version"] > FORMAT_VERSION
        manifest = Manifest(**fields) if known and not newer else None
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is damaged ({error}). Copy or build the bundle again.") from error
    if manifest is None:
        advice = f"This runtime reads version {FORMAT_VERSION}: upgrade it." if known else "It is not a bundle."
        raise BundleError(f"{folder} has format {fields['format']}, version {fields['format_version']}. {advice}")
    _verify(folder, manifest.checksums)
    return manifest


def _verify(folder: Path, checksums: dict[str, str]) -> None:
    present = {path.name for path in folder.iterdir() if path.is_file()}
    for name in {GRAPH_FILE, *checksums} | (present & {TOKENIZER_FILE, ENCODER_FILE, WEIGHTS_FILE}):
        if name not in present:
            raise BundleError(f"{folder} lacks {name}. Copy or build the bundle again.")
        if checksum(folder / name) != checksums.get(name):
            raise BundleError(f"{folder / name} does not match its checksum. Copy or build the bundle again.")

"""Images, sounds and arrays as data: a table that names their files, or a folder of them."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

import numpy as np

from compress.data.cells import as_text
from compress.data.tables import Table, from_items
from compress.errors import InputError, missing_extra
from edge_runtime.manifest import checksum

FILE_NAMES = {"file", "path", "filename", "filepath", "image", "imagepath", "audio", "audiopath", "audiofilepath"}
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff")
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")


class MediaFile(str):
    """A path. It stands where a text would, and is told from others by its content, wherever it lies."""

    @cached_property
    def identity(self) -> str:
        return checksum(Path(self))


def require_decoders() -> None:
    if not all(map(find_spec, ("PIL", "soundfile", "soxr", "jiwer", "pycocotools"))):
        raise missing_extra("media", "A model of images or speech")


def read_folder(data: Any, suffixes: tuple[str, ...], labelled: bool) -> Table | None:
    """If every file is in a subfolder, that is its label. Return None for what is not a folder of such files."""
    folder = Path(data) if isinstance(data, str | Path) else None
    found = sorted(path.relative_to(folder) for path in folder.rglob("*")) if folder and folder.is_dir() else []
    files = [
        path for path in found if path.suffix.lower() in suffixes and not any(x.startswith(".") for x in path.parts)
    ]
    labelled = labelled and all(len(path.parts) > 1 for path in files)
    rows = ({"file": str(path)} | ({"label": path.parent.name} if labelled else {}) for path in files)
    return from_items(str(folder), enumerate(rows, 1), "file") if files else None


def files_of(table: Table, column: int, check: Callable[[Path], object]) -> list[MediaFile]:
    """Paths start from the table's own folder. Each file is decoded now, and not an hour into a job."""
    source, files = Path(table.source), []
    for number, cell in table.cells(column):
        name = as_text(cell, table.place(number)).replace("\\", "/")
        if not (path := (source if source.is_dir() else source.parent) / name).is_file():
            raise InputError(f"{table.place(number)}: there is no file {path}.")
        try:
            check(path)
        except ValueError as error:
            raise InputError(f"{table.place(number)}: {error} Remove its row, or the file.") from error
        files.append(MediaFile(path))
    return files


def temporary_file(content: np.ndarray, rate: int | None = None) -> MediaFile:
    """Write an image, or a sound of this rate, for as long as the process lasts."""
    require_decoders()
    import soundfile
    from PIL import Image

    path = Path(_scratch().name, hashlib.sha256(content.tobytes()).hexdigest() + (".wav" if rate else ".bmp"))
    if rate:
        soundfile.write(path, content, rate, "FLOAT")
    else:
        Image.fromarray(content).save(path)
    return MediaFile(path)


def temporary_arrays(arrays: Mapping[str, Any]) -> MediaFile:
    with NamedTemporaryFile(suffix=".npz", dir=_scratch().name, delete=False) as file:
        np.savez(file, **{name: np.asarray(x) for name, x in arrays.items()}, allow_pickle=False)
    return MediaFile(file.name)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()

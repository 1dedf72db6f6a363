"""Decoding image and sound files, which needs the `media` extra. Arrays need none of this."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

Media = str | os.PathLike[str] | np.ndarray
"""A file's path, or an array. An image may also be one of Pillow's."""

MOST_SECONDS = 10 * 3600


def is_one(given: Any) -> bool:
    """Whether this is a single image or sound, and not several."""
    return isinstance(given, str | np.ndarray | Mapping) or not isinstance(given, Iterable)


def read_image(image: Media) -> np.ndarray:
    """Return (height, width, 3) bytes, upright. As in transformers, an alpha channel is dropped."""
    if not isinstance(image, np.ndarray):
        with _decoding(image):
            from PIL import Image, ImageOps

            with Image.open(image) if isinstance(image, str | os.PathLike) else image.copy() as opened:
                return np.asarray(ImageOps.exif_transpose(opened).convert("RGB"))
    pixels = image[:, :, None] if image.ndim == 2 else image
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.size == 0:
        raise ValueError(f"An image must be (height, width, channels) of uint8, not {image.shape} of {image.dtype}.")
    return pixels[:, :, :3] if pixels.shape[2] >= 3 else pixels[:, :, :1].repeat(3, 2)


def read_sound(sound: Any, rate: int, given_rate: int | None = None) -> np.ndarray:
    """Return mono samples from -1 to 1 at `rate`. An array is (samples,) or (samples, channels), at `given_rate`."""
    if not isinstance(sound, np.ndarray):
        with _decoding(sound), open(sound, "rb") as file:  # noqa: PTH123
            import soundfile

            with soundfile.SoundFile(file) as opened:
                if opened.frames > MOST_SECONDS * opened.samplerate:
                    raise ValueError(f"it is over {MOST_SECONDS // 3600} hours long")
                sound, given_rate = opened.read(dtype="float32"), opened.samplerate
    if sound.dtype.kind not in "if" or sound.ndim not in (1, 2) or (sound.ndim == 2 and sound.shape[1] > 8):
        raise ValueError(f"A sound must be (samples,) or (samples, channels), not {sound.shape} of {sound.dtype}.")
    samples = sound.astype(np.float32) / (np.iinfo(sound.dtype).max + 1 if sound.dtype.kind == "i" else 1)
    samples = samples.mean(1) if samples.ndim == 2 else samples
    if given_rate in (None, rate):
        return samples
    with _decoding("the sound"):
        import soxr

        return soxr.resample(samples, given_rate, rate)


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            'Files and other sample rates need an extra. Run: pip install "./edge_runtime[media]"'
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # each decoder raises kinds of its own
        reason = getattr(error, "strerror", None) or getattr(error, "error_string", error)
        raise ValueError(f"Cannot read {name}: {str(reason).rstrip('.')}.") from error

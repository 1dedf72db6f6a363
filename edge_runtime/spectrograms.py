"""Sound as Whisper takes it: windows of a fixed length, as logarithms of their energy in mel bands."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_runtime.media import read_sound
from edge_runtime.model import Settings
from edge_runtime.text import TextEncoder, Tokens

# A long sound is cut at the quietest moment of this length, within this last share of each window.
PAUSE_SECONDS, CUTTING_SHARE = 0.2, 0.25
SILENCE = 1e-10


class SoundEncoder(TextEncoder):
    """Its tokenizer is for what the model writes."""

    def __init__(self, tokenizer_json: str, max_length: int, settings: Settings) -> None:
        super().__init__(tokenizer_json, max_length)
        self.rate, self.frame, self.hop, self.bands = (settings[name] for name in ("rate", "frame", "hop", "bands"))
        # The model has a token for every two frames.
        self.window = 2 * max_length * self.hop

    def encode(self, texts: Sequence[Any]) -> list[Tokens]:
        return [self.row(part) for sound in texts for part in self.windows(read_sound(sound, self.rate))]

    def windows(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        return cut_at_pauses(samples, self.window, self.rate)

    def row(self, samples: np.ndarray) -> Tokens:
        padded = np.pad(np.pad(samples, (0, self.window - len(samples))), self.frame // 2, "reflect")
        sounding = min((len(samples) + self.frame) // self.hop + 1, self.window // self.hop)
        frames = sliding_window_view(padded, self.frame)[:: self.hop][:sounding]
        spectra = np.fft.rfft(frames * np.hanning(self.frame + 1)[:-1].astype(np.float32))
        energy = np.full((self.bands, self.window // self.hop), SILENCE, np.float32)
        energy[:, :sounding] = _mel_filters(self.bands, self.frame, self.rate) @ np.square(np.abs(spectra)).T
        levels = np.log10(energy.clip(min=SILENCE))
        return Tokens(
            [0] * self.max_length, [0] * self.max_length, features=(levels.clip(min=levels.max() - 8) + 4) / 4
        )


def cut_at_pauses(samples: np.ndarray, window: int, rate: int) -> Iterator[np.ndarray]:
    searched = int(window * CUTTING_SHARE)
    pause = min(int(PAUSE_SECONDS * rate), searched // 2)
    while len(samples) > window:
        energy = np.square(samples[window - searched : window], dtype=float).cumsum()
        cut = window - searched + int((energy[pause:] - energy[:-pause]).argmin()) + pause // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


@cache
def _mel_filters(bands: int, frame: int, rate: int) -> np.ndarray:
    """Slaney's: triangles of equal area, evenly spaced up to 1 kHz, which is mel 15, and logarithmically above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    frequencies = np.fft.rfftfreq(frame, 1 / rate)
    return np.array(
        [np.interp(frequencies, x, [0, 2 / (x[2] - x[0]), 0]) for x in sliding_window_view(edges, 3)], np.float32
    )

"""Speech to text by a model that names a letter, or none, for each moment of a sound (CTC)."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from edge_runtime.media import Media, is_one, read_sound
from edge_runtime.model import Predictor, Settings
from edge_runtime.spectrograms import cut_at_pauses
from edge_runtime.text import Tokens, pad

# Attention's cost grows as the square of a window. The shortest is longer than the span of any first convolutions.
WINDOW_SECONDS, SHORTEST_SECONDS = 30, 0.1


class WaveEncoder:
    def __init__(self, rate: int) -> None:
        self.rate = rate

    def encode(self, sounds: Sequence[Any], rate: int | None = None) -> list[Tokens]:
        whole = (read_sound(sound, self.rate, rate) for sound in sounds)
        return [self._row(part) for x in whole for part in cut_at_pauses(x, WINDOW_SECONDS * self.rate, self.rate)]

    def _row(self, samples: np.ndarray) -> Tokens:
        return Tokens([0], [0], features=np.pad(samples, (0, max(int(SHORTEST_SECONDS * self.rate) - len(samples), 0))))


class Speller(Predictor):
    task = "ctc-speech-recognition"
    has_tokenizer = False
    encoder: Any

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> Any:
        return WaveEncoder(settings["sound"]["rate"])

    def __call__(self, sound: Media | Iterable[Media], *, sampling_rate: int | None = None) -> Any:
        """Return the transcript of a sound of any length."""
        if not is_one(sound):
            return [self(item, sampling_rate=sampling_rate) for item in sound]  # type: ignore[union-attr]
        return self.spell(self.logits(sound, sampling_rate))

    def logits(self, sound: Any, rate: int | None = None) -> list[np.ndarray]:
        """Return (moments, letters) for each window of the sound."""
        return [self.run(pad([row]))["logits"][0] for row in self.encoder.encode([sound], rate)]

    def spell(self, windows: Iterable[np.ndarray]) -> str:
        """A letter that lasts for several moments is written once."""
        letters = self.settings["letters"]
        parts = ("".join(letters[index] for index, _ in groupby(x.argmax(1).tolist())).strip() for x in windows)
        return " ".join(filter(None, parts))

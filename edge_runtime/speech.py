"""Speech to text, for a sound of any length."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from edge_runtime.cache import Cache
from edge_runtime.generation import Generated, Generator, Start
from edge_runtime.graph import Arrays
from edge_runtime.media import Media, is_one, read_sound
from edge_runtime.model import Settings
from edge_runtime.spectrograms import SoundEncoder

UNKNOWN_LANGUAGE = -1
WINDOWS_AT_ONCE = 16


class Transcriber(Generator):
    task = "automatic-speech-recognition"
    has_source = True
    encoder: SoundEncoder

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> SoundEncoder:
        return SoundEncoder(tokenizer_json, max_length, settings["sound"])

    def __call__(  # type: ignore[override]
        self,
        sound: Media | Iterable[Media],
        *,
        language: str | None = None,
        translate: bool = False,
        sampling_rate: int | None = None,
        **options: Any,
    ) -> Any:
        """Return a `Generated` for each sound. The language is detected unless given. `translate` is into English."""
        sounds, controls = [sound] if is_one(sound) else list(sound), self.controls(**options)  # type: ignore[arg-type]
        windows = (
            (n, x) for n, item in enumerate(sounds) for x in self.starts(item, language, translate, sampling_rate)
        )
        parts: list[list[Generated]] = [[] for _ in sounds]
        while some := list(islice(windows, WINDOWS_AT_ONCE)):
            for (index, _), text in zip(some, self.write([start for _, start in some], controls)):
                parts[index].append(text)
        answers = list(map(_joined, parts))
        return answers[0] if is_one(sound) else answers

    def stream(  # type: ignore[override]
        self,
        sound: Media,
        *,
        language: str | None = None,
        translate: bool = False,
        sampling_rate: int | None = None,
        **options: Any,
    ) -> Iterator[str]:
        controls, starts = self.controls(**options), self.starts(sound, language, translate, sampling_rate)
        return (piece for start in starts for piece in self._pieces(start, controls))

    def start(self, prompt: Any, language: str | None = None, translate: bool = False) -> Start:
        """Of the sound's first window."""
        return next(self.starts(prompt, language, translate, None))

    def starts(self, sound: Any, language: str | None, translate: bool, rate: int | None) -> Iterator[Start]:
        opening = self._opening(language, translate)
        windows = list(self.encoder.windows(read_sound(sound, self.encoder.rate, rate)))
        if len(windows) > 1:
            opening = self.settled(Start(self.encoder.row(windows[0]), opening)).ids
        return (Start(self.encoder.row(window), opening) for window in windows)

    def settled(self, start: Start) -> Start:
        if UNKNOWN_LANGUAGE not in start.ids or start.source is None:
            return start
        return start._replace(ids=self._prompts([start.ids], self.graph.remember([start.source]))[0])

    def _opening(self, language: str | None, translate: bool) -> list[int]:
        (first, last), languages = self.settings["start"], self.settings["languages"]
        if not languages:
            if translate or language not in (None, "en"):
                raise ValueError("The model knows only English, so it takes no other language and cannot translate.")
            return [first, last]
        if language is not None and language not in languages:
            raise ValueError(f"The model has no language '{language}'. It has: {', '.join(sorted(languages))}.")
        task = self.settings["tasks"]["translate" if translate else "transcribe"]
        return [first, languages.get(language, UNKNOWN_LANGUAGE), task, last]

    def _prompts(self, prompts: Sequence[list[int]], memory: Arrays) -> Sequence[list[int]]:
        if not any(UNKNOWN_LANGUAGE in prompt for prompt in prompts):
            return prompts
        languages = np.array(list(self.settings["languages"].values()))
        logits = Cache(self.graph, [prompt[:1] for prompt in prompts], memory, exact=True).start()
        heard = languages[logits[:, languages].argmax(1)].tolist()
        return [[found if x == UNKNOWN_LANGUAGE else x for x in prompt] for prompt, found in zip(prompts, heard)]


def _joined(parts: list[Generated]) -> Generated:
    whole = Generated("".join(parts))
    whole.ids, whole.truncated = [token for part in parts for token in part.ids], False
    whole.finished = all(part.finished for part in parts)
    return whole

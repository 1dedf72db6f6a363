"""Speech to text by CTC. Letters and words are kept only under a key that their sound gives."""

import hashlib
import zlib
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.examples import Examples, content_of
from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.speech import OnSounds
from compress.tasks.task import Outputs
from compress.tasks.transcripts import Transcripts, edits_in, errors, plain_words
from edge_runtime.chances import softmax
from edge_runtime.text import Text


class Spelling(OnSounds, Transcripts):
    """`letters` and `margins`, by which each letter beat the next, are for each moment of each sound in turn."""

    name = "ctc-speech-recognition"
    head = "CTC"
    kind = "letters"
    usual_rows = 32

    def observe(self, model: Any, examples: Examples, original: Outputs | None = None) -> Outputs:
        heard, parts = zip(*(_hear(model, sound) for sound in examples.texts))
        outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return outputs if examples.labels is None else outputs | errors(heard, examples.labels)

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        """The share of the original's words that are left, once each edit has taken one."""
        import jiwer

        before, after = (
            [" ".join(map(str, row)) for row in _by_sound(x["words"], x["word_counts"])] for x in (original, candidate)
        )
        edits = np.array([edits_in(jiwer.process_words(*pair))[0] for pair in zip(before, after)])
        words = np.maximum(original["word_counts"], edits)
        return Sheet(np.stack([words - edits, words], 1), sheets.share)

    def changed(self, original: Outputs, candidate: Outputs, examples: Examples) -> np.ndarray:
        same, words = self.agreement(original, candidate, examples).rows.T
        return np.flatnonzero(same < words)

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """A changed word costs only as much as the original was sure of the letters that changed."""
        same, words = self.agreement(original, candidate, examples).rows.T
        lost = words - same
        if np.array_equal(original["moments"], candidate["moments"]):
            margins = original["margins"] * (original["letters"] != candidate["letters"])
            lost = np.minimum(lost, [row.sum() for row in _by_sound(margins, original["moments"])])
        return 100 * float(lost.sum() / max(words.sum(), 1))


def _hear(model: Any, sound: Text) -> tuple[str, Outputs]:
    windows, key = model.logits(sound), hashlib.shake_256(str(content_of(sound)).encode())
    text, chances = model.spell(windows), softmax(np.concatenate(windows))
    words = [zlib.crc32(hashlib.sha256(key.digest(32) + word.encode()).digest()) for word in plain_words(text)]
    second, first = np.partition(chances, -2)[:, -2:].T
    return text, {
        "letters": chances.argmax(1) ^ np.frombuffer(key.digest(32 + 4 * len(chances))[32:], "<i4"),
        "margins": first - second,
        "moments": np.array([len(chances)]),
        "words": np.array(words, np.int64),
        "word_counts": np.array([len(words)]),
        "truncated": np.array([False]),
    }


def _by_sound(values: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    return np.split(values, counts.cumsum()[:-1])

"""Speech to text, scored by its errors in words or in characters."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.examples import Examples
from compress.data.media import SOUND_SUFFIXES, temporary_file
from compress.data.samples import own_sounds
from compress.tasks import sheets, text_metrics
from compress.tasks.files import OnFiles
from compress.tasks.generation import TextToText
from compress.tasks.sheets import Sheet
from compress.tasks.task import Outputs
from edge_runtime.media import read_sound


class Transcription(OnFiles, TextToText):
    name = "automatic-speech-recognition"
    head = "SpeechSeq2Seq"
    metrics = ("wer", "cer")
    suffixes = SOUND_SUFFIXES
    label_names = ("text", "sentence", "transcript", "transcription", "translation", "target", "reference", "label")
    start_options = ("language", "translate")
    rows_at_once = 64
    estimate_share = 1.0

    def decode(self, path: Path) -> object:
        return read_sound(path, self.settings["sound"]["rate"])

    def own_examples(self) -> Examples:
        rate = self.settings["sound"]["rate"]
        return Examples([temporary_file(sound, rate) for sound in own_sounds(rate)])

    def metrics_for(self, examples: Examples) -> Sequence[Metric]:
        if examples.labels is None:
            return super().metrics_for(examples)
        return self.metrics[::-1] if text_metrics.is_unspaced(examples.labels) else self.metrics

    def observe_part(self, model: Any, examples: Examples, original: Outputs | None) -> Outputs:
        """References are seldom spelt as the model writes, so choices are compared along the original's own text."""
        import jiwer

        outputs = super().observe_part(model, replace(examples, labels=None), original)
        if examples.labels is None:
            return outputs
        heard = model(examples.texts, seed=0, **examples.options)
        for metric, align in (("wer", jiwer.process_words), ("cer", jiwer.process_characters)):
            rows = [align(_plain(references[0]), _plain(text)) for references, text in zip(examples.labels, heard)]
            outputs[metric] = np.array(
                [[x.substitutions + x.deletions + x.insertions, x.substitutions + x.deletions + x.hits] for x in rows]
            )
        return outputs

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        return Sheet(outputs[metric], sheets.share, lost=lambda before, after: after - before)


def _plain(text: str) -> str:
    """Without case or punctuation. An apostrophe does not part a word."""
    letters = re.sub("['\u2019]", "", unicodedata.normalize("NFKC", text).casefold())
    return " ".join("".join(" " if unicodedata.category(x)[0] in "PS" else x for x in letters).split())

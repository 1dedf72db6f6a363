"""Speech to text."""

from pathlib import Path

from compress.data.examples import Examples
from compress.data.media import SOUND_SUFFIXES, require_decoders, temporary_file
from compress.data.samples import own_sounds
from compress.tasks.files import OnFiles
from compress.tasks.transcripts import DecodedTranscripts
from edge_runtime.media import read_sound


class OnSounds(OnFiles):
    suffixes = SOUND_SUFFIXES

    def decode(self, path: Path) -> object:
        return read_sound(path, self.settings["sound"]["rate"])

    def own_examples(self) -> Examples:
        require_decoders()
        rate = self.settings["sound"]["rate"]
        return Examples([temporary_file(sound, rate) for sound in own_sounds(rate)])


class Transcription(OnSounds, DecodedTranscripts):
    name = "automatic-speech-recognition"
    head = "SpeechSeq2Seq"
    start_options = ("language", "translate")

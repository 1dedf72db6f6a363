"""Time our Whisper bundle beside CTranslate2's INT8. Ours starts from samples, and the peer from its spectrogram."""

from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2.converters import TransformersConverter

import edge_runtime
from compress.measure.footprint import folder_bytes
from compress.measure.timing import time_calls
from compress.results import Latency


def listening(model: str, work: str, ours: str, sounds: str) -> Any:
    if not Path(work).exists():
        TransformersConverter(model).convert(work, quantization="int8")
    bundle: Any = edge_runtime.load(ours, threads=1)
    peer, samples = (
        ctranslate2.models.Whisper(work, compute_type="int8", intra_threads=1),
        list(np.load(sounds).values()),
    )
    starts = [bundle.start(sound, "en") for sound in samples]

    def transcribe(start: Any) -> str:
        features = ctranslate2.StorageView.from_array(start.source.features[None])
        return str(
            bundle.encoder.tokenizer.decode(peer.generate(features, [start.ids], beam_size=1)[0].sequences_ids[0])
        )

    timings = time_calls([(partial(bundle, language="en"), samples[::3]), (transcribe, starts[::3])], warm_up=1)
    results = zip((ours, work), timings, (bundle(samples, language="en"), list(map(transcribe, starts))))
    return [
        {"size_mb": folder_bytes(Path(x)) / 1e6, **dict(Latency.of(seconds)), "texts": texts}
        for x, seconds, texts in results
    ]

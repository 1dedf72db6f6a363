"""DETR, wav2vec2 and a Piper voice in INT8 beside FP32: size, time, and how much of each one's answers is kept.

It needs Piper's phonemizer: pip install piper-tts
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
from huggingface_hub import hf_hub_download

import edge_runtime
from benchmarks.chains import build
from compress.data.delimited import read_delimited
from compress.data.lines import Lines
from compress.data.samples import own_sentences
from compress.measure.footprint import folder_bytes
from compress.reporting.terminal import table
from compress.tasks.average_precision import overlaps
from compress.tasks.detection import CONFIDENT, SAME_PLACE
from compress.tasks.transcripts import errors
from edge_runtime.graph import Arrays
from edge_runtime.media import read_image, read_sound

Row = dict[str, Any]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def detr(data: Path, work: Path) -> Row:
    images = [read_image(path) for path in sorted(data.glob("coco_sample/images/*.jpg"))]
    row, (before, after) = race("facebook/detr-resnet-50", work, images)
    kept = [_is_among(box, new) for old, new in zip(before, after) for box in old if box["score"] > CONFIDENT]
    return row | {"judged_on": f"{len(kept)} confident boxes", "per_cent_kept": 100 * float(np.mean(kept))}


def wav2vec2(data: Path, work: Path) -> Row:
    sounds = [read_sound(path, 16_000) for path in sorted(data.glob("librispeech/audio/*.flac"))]
    row, (before, after) = race("facebook/wav2vec2-base-960h", work, sounds)
    words = len(" ".join(before).split())
    return row | {"judged_on": f"{words} words", "per_cent_kept": 100 * (1 - jiwer.wer(before, after))}


def piper(data: Path, work: Path) -> Row:
    """It is calibrated on our own sentences. It speaks LibriSpeech's without its noise, so that runs repeat."""
    from piper import PiperVoice

    file, _ = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    voice, transcripts = (
        PiperVoice.load(file),
        read_delimited(Lines(data / "librispeech/transcripts.tsv", "utf-8"), bool),
    )
    texts = [text for _, text in transcripts.cells(transcripts.columns.index("text"))]
    (work / "calls").mkdir(parents=True, exist_ok=True)
    for number, text in enumerate([text for text in own_sentences() if text.isascii()][:8]):
        np.savez(work / "calls" / f"{number}.npz", **_call(voice, text, 1), allow_pickle=False)
    row, spoken = race(file, work, [_call(voice, text, 0) for text in texts], "--data {calls}")
    whisper = edge_runtime.load(build("openai/whisper-tiny", ["export"], work / "whisper", {})[0])
    for name, answers in zip(("fp32", "int8"), spoken):
        sounds = [answer["output"].ravel() for answer in answers]
        heard = whisper(sounds, sampling_rate=voice.config.sample_rate, language="en", max_new_tokens=64)
        wrong, words = errors(heard, [[text] for text in texts])["wer"].sum(0)
        row |= {"judged_on": f"{words} words", f"whisper_wer_{name}": 100 * wrong / words}
    return row


def race(model: str, work: Path, inputs: Sequence[Any], flags: str = "") -> tuple[Row, list[list[Any]]]:
    """The two bundles take turns on one thread. Return their sizes and times, and their answers."""
    original, _ = build(model, [f"export {flags}"], work / "fp32", files := {"calls": work / "calls"})
    folders = (original, build(original, [f"quantize {flags}"], work / "int8", files)[0])
    models, seconds = [edge_runtime.load(folder, threads=1) for folder in folders], np.zeros(2)
    answers: list[list[Any]] = [[], []]
    for turn, item in enumerate(inputs):
        for side in (turn % 2, 1 - turn % 2):
            began = time.process_time()
            answers[side].append(models[side](item))
            seconds[side] += time.process_time() - began
    sizes = {f"mb_{name}": folder_bytes(folder) / 1e6 for name, folder in zip(("fp32", "int8"), folders)}
    return sizes | dict(zip(("cpu_ms_fp32", "cpu_ms_int8"), 1000 * seconds / len(inputs))), answers


def _is_among(found: Row, others: list[Row]) -> bool:
    box, *alike = (list(x["box"].values()) for x in (found, *others) if x["label"] == found["label"])
    return bool(alike) and overlaps(np.array([box]), np.array(alike)).max() >= SAME_PLACE


def _call(voice: Any, text: str, noise: float) -> Arrays:
    ids = voice.phonemes_to_ids([phoneme for sentence in voice.phonemize(text) for phoneme in sentence])
    scales = [noise * voice.config.noise_scale, voice.config.length_scale, noise * voice.config.noise_w_scale]
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array(scales, np.float32)}


def main() -> None:
    cases = {case.__name__: case for case in (detr, wav2vec2, piper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with coco_sample and librispeech")
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/general.json"))
    arguments = parser.parse_args()
    rows = {name: cases[name](arguments.data, arguments.work / name) for name in arguments.only}
    arguments.json.write_text(json.dumps(rows, indent=2) + "\n")
    for name, row in rows.items():
        table(["model", *row], [[name, *row.values()]])


if __name__ == "__main__":
    main()

"""whisper-tiny in INT8 beside CTranslate2's: speed, and how far each one's transcripts are from the original's."""

import argparse
import json
from pathlib import Path

import jiwer
import numpy as np

import edge_runtime
from benchmarks.chains import build
from benchmarks.peers.environment import among_peers
from compress.reporting.terminal import table
from edge_runtime.media import read_sound

MODEL, RATE = "openai/whisper-tiny", 16_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with librispeech/audio")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/speech.json"))
    arguments = parser.parse_args()
    work = arguments.work / "whisper"
    original, _ = build(MODEL, ["export"], work / "fp32", {})
    ours, _ = build(original, ["quantize"], work / "int8", {})
    sounds = [read_sound(path, RATE) for path in sorted(arguments.data.glob("librispeech/audio/*.flac"))]
    np.savez(work / "sounds.npz", *sounds)
    expected = edge_runtime.load(original)(sounds, language="en")
    raced = among_peers(
        arguments.work / "venv", "listening", model=MODEL, work=work / "peer", ours=ours, sounds=work / "sounds.npz"
    )
    rows = [
        {
            "name": name,
            "per_cent_of_words_changed": 100 * jiwer.wer(list(map(str, expected)), found.pop("texts")),
            **found,
        }
        for name, found in zip(("compress quantize", "CTranslate2 INT8"), raced)
    ]
    arguments.json.write_text(json.dumps(rows, indent=2) + "\n")
    table(list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    main()

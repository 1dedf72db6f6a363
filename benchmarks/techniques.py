"""What each technique contributes: DistilBERT on SST-2 at one speed-up, with the techniques added one at a time."""

from pathlib import Path
from typing import Any

import compress
from benchmarks.chains import build
from benchmarks.encoders import MODEL
from compress.measure.footprint import folder_bytes
from compress.measure.timing import time_calls
from compress.results import Latency
from compress.sources import Source

SPEEDUP, STEPS, TIMED_ROWS = 4, 150, 400
PRUNE = f"prune --speedup {SPEEDUP} --data {{train}} --latency-table {{table}}"
MIXED = "quantize --method mixed --data {train}"


def techniques(data: Path, work: Path) -> list[dict[str, Any]]:
    """The dev set chooses nothing here."""
    work.mkdir(parents=True, exist_ok=True)
    files, dev = {"train": data / "sst2/train.tsv", "table": work / "table.json"}, data / "sst2/dev.tsv"

    def built(name: str, model: str | Path, command: str) -> Path:
        return build(model, [command], work / name, files)[0]

    original = built("original", MODEL, "export")
    if not files["table"].exists():
        compress.bench(MODEL, data=dev, save_latency_table=files["table"])
    whole = built("whole", MODEL, f"{PRUNE} --head-size 64")
    halved = built("halved", MODEL, PRUNE)
    files["student"] = narrow = built("narrow", MODEL, f"{PRUNE} --hidden 384")
    trained = built("trained", MODEL, f"distill --student {{student}} --data {{train}} --steps {STEPS}")
    bundles = {
        "INT8": built("int8", original, "quantize"),
        "Removing heads and neurons": built("whole-int8", whole, "quantize"),
        "Halving heads": built("halved-int8", halved, "quantize"),
        "Halving the width": built("narrow-int8", narrow, "quantize"),
        f"Distilling for {STEPS} steps": built("trained-int8", trained, "quantize"),
        "Fixed ranges": built("mixed", trained, MIXED),
        "Four-bit words": built("four-bit", trained, f"{MIXED} --word-bits 4"),
    }
    compress.eval(original, dev, save=work / "baseline.json", overwrite=True)
    texts = [line.split("\t")[0] for line in dev.read_text(encoding="utf-8").splitlines()[1 : 1 + TIMED_ROWS]]
    timings = time_calls([(Source(folder).predictor(1), texts) for folder in bundles.values()])
    return [
        {"technique": name, "size_mb": folder_bytes(folder) / 1e6, **dict(Latency.of(timing))}
        | compress.check(folder, work / "baseline.json", dev).comparison.model_dump(
            include={"score", "agreement", "estimated_drop"}
        )
        for (name, folder), timing in zip(bundles.items(), timings)
    ]

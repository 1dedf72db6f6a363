"""A multilingual embedding model, quantized and kept to English and German."""

import argparse
import json
from pathlib import Path

import compress
from benchmarks.chains import build
from compress.reporting.terminal import table

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
METHODS = {"export": "export", "quantize": "quantize", "quantize --languages en,de": "quantize --languages en,de"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with stsb and multi30k")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/languages.json"))
    arguments, results = parser.parse_args(), []
    english, german = (
        (arguments.data / f"multi30k/val.{x}").read_text(encoding="utf-8").splitlines() for x in ("en", "de")
    )
    sets = {
        "sts": arguments.data / "stsb/dev.tsv",
        "en to de": list(zip(english, german)),
        "de to en": list(zip(german, english)),
    }
    for index, (method, command) in enumerate(METHODS.items()):
        bundle, _ = build(MODEL, [command], arguments.work / "languages" / str(index), {})
        sizes = compress.inspect(bundle).model_dump(include={"size_mb", "vocabulary"})
        results.append(
            {"method": method} | sizes | {name: compress.eval(bundle, rows).score for name, rows in sets.items()}
        )
    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    table(list(results[0]), [list(result.values()) for result in results])


if __name__ == "__main__":
    main()

"""How time and memory grow with the rows, and whether a model over 2 GB goes through. Both use random models.

python -m benchmarks.scale rows
python -m benchmarks.scale large    # needs about 8 GB of disk and 11 GB of memory
"""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

RESULTS = Path(__file__).with_suffix(".json")
WORDS = [f"word{number}" for number in range(1000)]
LABELS = ("no", "yes")
USUAL_ROWS = 10_000
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
LARGE = {"hidden_size": 2048, "num_hidden_layers": 3, "num_attention_heads": 16, "intermediate_size": 8192}

Row = dict[str, Any]


def save_model(folder: Path, sizes: dict[str, int], vocabulary: int) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    config: Any = transformers.BertConfig
    model = transformers.BertForSequenceClassification(
        config(**sizes, vocab_size=vocabulary, id2label=dict(enumerate(LABELS)))
    )
    model.save_pretrained(folder)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)


def make_model(folder: Path, sizes: dict[str, int], vocabulary: int) -> None:
    """In a process of its own, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(save_model, folder / "model", sizes, vocabulary).result()


def measure(folder: Path, command: str) -> Row:
    with subprocess.Popen([sys.executable, "-m", "compress", *command.split()], cwd=folder, stdout=sys.stderr) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds, peak = round(usage.ru_utime + usage.ru_stime, 1), round(usage.ru_maxrss * 1024 / 1e6)
    return {"command": command, "exit": os.waitstatus_to_exitcode(status), "cpu_seconds": seconds, "peak_mb": peak}


def rows(folder: Path) -> Iterator[Row]:
    make_model(folder, SMALL, 2000)
    measure(folder, "export model --out float")
    chance = random.Random(0)
    for count in (USUAL_ROWS, 10 * USUAL_ROWS):
        lines = (f"{' '.join(chance.choices(WORDS, k=chance.randint(4, 30)))}\t{n % 2}\n" for n in range(count))
        (folder / f"{count}.tsv").write_text("text\tlabel\n" + "".join(lines))
        yield measure(
            folder, f"quantize float --data {count}.tsv --method static --rows {count // 10} --out int8 --overwrite"
        )
        yield measure(folder, f"eval int8 --data {count}.tsv")
        yield measure(folder, f"check int8 --baseline float --data {count}.tsv --max-drop 50")


def large(folder: Path) -> Iterator[Row]:
    make_model(folder, LARGE, 200_000)
    for command in (
        "export model --out float",
        "predict float word1",
        "quantize model --out int8",
        "predict int8 word1",
        "quantize float --target cuda --out fp16",
    ):
        row, bundle = measure(folder, command), folder / command.split()[-1]
        yield row | ({"mb": round(sum(x.stat().st_size for x in bundle.iterdir()) / 1e6)} if bundle.exists() else {})


def main(part: str) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results[part] = []
    with TemporaryDirectory() as folder:
        for row in {"rows": rows, "large": large}[part](Path(folder)):
            print(row, flush=True)
            results[part].append(row)
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])

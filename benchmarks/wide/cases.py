"""A small public model for each kind of task, and rows to call it on."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compress.data.examples import Columns
from compress.tasks import task_of
from edge_runtime import Predictor
from edge_runtime.text import Text

FEW_ROWS = 4
WRITTEN_TOKENS = 32


@dataclass(frozen=True)
class Case:
    model: str
    data: str
    many_rows: int
    hosts: tuple[str, ...] = ()
    """Beside Python."""
    building: dict[str, Any] = field(default_factory=dict)

    def inputs(self, model: Predictor, data: Path) -> list[Text]:
        task, file = task_of(model), data / self.data
        rows = file.read_text(encoding="utf-8").splitlines() if file.suffix == ".en" else file
        return task.to_time(task.read(rows, Columns(no_labels=True)), self.many_rows)


_NODE = ("node", "node-native")
_ALL = (*_NODE, "c++")
CASES = {
    "classification": Case("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "multi30k/val.en", 400, _ALL),
    "tagging": Case("dslim/bert-base-NER", "wmt_en_de/newstest2013.en", 200, _ALL),
    "answering": Case("distilbert/distilbert-base-cased-distilled-squad", "squad/train.json", 100, _ALL),
    "embeddings": Case("sentence-transformers/all-MiniLM-L6-v2", "multi30k/val.en", 400, _ALL),
    "reranking": Case("cross-encoder/ms-marco-MiniLM-L6-v2", "wikiqa/dev.tsv", 400, _ALL),
    "fill-mask": Case("distilbert/distilbert-base-uncased", "multi30k/val.en", 200, _NODE),
    "generation": Case("distilbert/distilgpt2", "multi30k/val.en", 40, _NODE),
    "translation": Case(
        "google-t5/t5-small", "multi30k/val.en", 40, _NODE, {"prefix": "translate English to German: "}
    ),
    "images": Case("facebook/dinov2-small", "imagenet_sample/labels.tsv", 40),
    "speech": Case("openai/whisper-tiny", "librispeech/transcripts.tsv", 16),
}


def writes(model: Predictor) -> bool:
    return task_of(model).kind == "tokens"


def save_rows(texts: list[Text], file: Path) -> dict[str, Any]:
    """Return the options with which a verb reads them."""
    rows = [dict(zip(("text", "pair"), [text] if isinstance(text, str) else text)) for text in texts]
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return {"data": file} | {f"{column}_column": column for column in rows[0]}

"""The models and data of the benchmark of tasks. Half of each dev set judges the search, and half stays unseen."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    model: str
    train: str
    dev: str
    halves: Callable[[str], list[str]]
    budget: str
    elsewhere: str | None = None
    """A set from another source, to judge the result on too."""

    def files(self, data: Path, work: Path) -> dict[str, Path]:
        work.mkdir(parents=True, exist_ok=True)
        files = {name: work / f"{name}{Path(self.dev).suffix}" for name in ("dev", "unseen")}
        for file, half in zip(files.values(), self.halves((data / self.dev).read_text(encoding="utf-8"))):
            file.write_text(half, encoding="utf-8")
        return files | {"train": data / self.train}


def _by_document(conll: str) -> list[str]:
    documents = [f"-DOCSTART-{document}" for document in conll.split("-DOCSTART-")[1:]]
    return ["".join(documents[half::2]) for half in range(2)]


def _by_article(squad: str) -> list[str]:
    return [json.dumps({"data": json.loads(squad)["data"][half::2]}) for half in range(2)]


def _by_row(table: str) -> list[str]:
    header, *rows = table.rstrip("\n").split("\n")
    return ["\n".join([header, *rows[half::2]]) for half in range(2)]


_SQUAD = ("squad/train.json", "squad/dev.json", _by_article)
CASES = {
    "tagging": Case("dslim/bert-base-NER", "conll2003/eng.train", "conll2003/eng.testa", _by_document, "30m"),
    "answering": Case("distilbert/distilbert-base-cased-distilled-squad", *_SQUAD, "30m"),
    "embeddings": Case("sentence-transformers/all-MiniLM-L12-v2", "stsb/train.tsv", "stsb/dev.tsv", _by_row, "15m"),
    "reranking": Case("cross-encoder/ms-marco-MiniLM-L6-v2", *_SQUAD, "15m", elsewhere="wikiqa/dev.tsv"),
}

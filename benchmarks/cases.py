"""The models and data of the benchmark of tasks. Half of each dev set judges the search, and half stays unseen."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.encoders import MODEL


@dataclass(frozen=True)
class Case:
    model: str
    train: str | None
    """Without it, the first half is the data, and `run` sets some of that aside."""
    dev: str
    halves: Callable[[str], list[str]]
    limits: str
    elsewhere: str | None = None
    """A set from another source, to judge the result on too."""
    is_fine_tuned_here: bool = False

    def files(self, data: Path, work: Path) -> dict[str, Path]:
        work.mkdir(parents=True, exist_ok=True)
        files = {name: work / f"{name}{Path(self.dev).suffix}" for name in ("dev", "unseen")}
        for file, half in zip(files.values(), self.halves((data / self.dev).read_text(encoding="utf-8"))):
            file.write_text(half, encoding="utf-8")
        if self.train is not None:
            return files | {"train": data / self.train}
        if not (images := work / "images").exists():
            images.symlink_to((data / self.dev).resolve().with_name("images"))
        return {"train": files["dev"], "unseen": files["unseen"]}


def _by_document(conll: str) -> list[str]:
    documents = [f"-DOCSTART-{document}" for document in conll.split("-DOCSTART-")[1:]]
    return ["".join(documents[half::2]) for half in range(2)]


def _by_sentence(conll: str) -> list[str]:
    return ["\n\n".join(conll.strip().split("\n\n")[half::2]) for half in range(2)]


def _by_article(squad: str) -> list[str]:
    return [json.dumps({"data": json.loads(squad)["data"][half::2]}) for half in range(2)]


def _by_row(table: str) -> list[str]:
    header, *rows = table.rstrip("\n").split("\n")
    return ["\n".join([header, *rows[half::2]]) for half in range(2)]


def _by_image(table: str) -> list[str]:
    """Each image is of another class, so the unseen half's classes are unseen too."""
    return _by_row("\n".join("\t".join(row.split("\t")[::2]) for row in table.splitlines()))


_SQUAD = ("squad/train.json", "squad/dev.json", _by_article)
_CONLL = ("conll2003/eng.train", "conll2003/eng.testa", _by_document)
_STSB = ("stsb/train.tsv", "stsb/dev.tsv", _by_row)
_IMAGENET = (None, "imagenet_sample/labels.tsv", _by_image)
CASES = {
    "tagging": Case("dslim/bert-base-NER", *_CONLL, "--budget 30m"),
    "answering": Case("distilbert/distilbert-base-cased-distilled-squad", *_SQUAD, "--budget 30m"),
    "embeddings": Case("sentence-transformers/all-MiniLM-L12-v2", *_STSB, "--budget 15m"),
    "reranking": Case("cross-encoder/ms-marco-MiniLM-L6-v2", *_SQUAD, "--budget 15m", elsewhere="wikiqa/dev.tsv"),
    "images": Case("google/vit-base-patch16-224", *_IMAGENET, "--budget 30m --max-drop 1.5"),
}
SENTIMENT = Case(MODEL, "sst2/train.tsv", "sst2/dev.tsv", _by_row, "--budget 60m")
_BASE = "sentence-transformers/all-MiniLM-L6-v2"
FINE_TUNED = {
    name: Case(_BASE, *sets, "--budget 15m", is_fine_tuned_here=True)
    for name, sets in {
        "paraphrases": ("mrpc/train.tsv", "mrpc/dev.tsv", _by_row),
        "rare-entities": ("wnut17/train.conll", "wnut17/dev.conll", _by_sentence),
    }.items()
}

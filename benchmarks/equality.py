"""In FP32, each task's answers beside those of transformers' pipelines and sentence-transformers, on real inputs."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

import compress
import edge_runtime
from benchmarks import encoders
from benchmarks.cases import CASES
from benchmarks.peers.environment import among_peers
from compress.data.examples import Columns
from compress.reporting.terminal import table
from compress.tasks import task_of

ROWS = 200
NLI = "cross-encoder/nli-MiniLM2-L6-H768"
MASKED = [
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "answerdotai/ModernBERT-base",
]
EMBEDDERS = [
    CASES["embeddings"].model,
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
TOPICS = ["acting", "story", "music"]

Check = tuple[str, str, str, Callable[[Any, list[Any]], Any], Callable[[list[Any]], Any]]
"""A task, a model, a data file, and how ours and theirs answer its texts."""


def checks(work: Path) -> Iterator[Check]:
    def pipeline(task: str, model: str, **options: Any) -> Callable[[list[Any]], Any]:
        def answer(texts: list[Any]) -> Any:
            inputs = [x if isinstance(x, str) else {"text": x[0], "text_pair": x[1]} for x in texts]
            return transformers.pipeline(task, model)(inputs, **options)  # type: ignore[call-overload]

        return answer

    def plain(model: Any, texts: list[Any]) -> Any:
        return model(texts)

    def zero_shot(texts: list[Any]) -> Any:
        answers = pipeline("zero-shot-classification", NLI, candidate_labels=TOPICS)(texts)
        return [[{"label": x, "score": y} for x, y in zip(answer["labels"], answer["scores"])] for answer in answers]

    tagger, answerer, reranker = (CASES[name].model for name in ("tagging", "answering", "reranking"))
    classify = "text-classification"
    yield classify, NLI, "mrpc/dev.tsv", plain, pipeline(classify, NLI)
    # No model of these two tasks was to hand, so real weights are read as one.
    sigmoid, raw = (
        pipeline(classify, encoders.MODEL, function_to_apply="sigmoid"),
        pipeline(classify, reranker, function_to_apply="none"),
    )
    yield "multi-label-classification", encoders.MODEL, "sst2/dev.tsv", plain, sigmoid
    yield "regression", reranker, "stsb/dev.tsv", plain, raw
    yield (
        "zero-shot-classification",
        NLI,
        "sst2/dev.tsv",
        lambda ours, texts: ours(texts, labels=TOPICS, top_k=3),
        zero_shot,
    )
    yield (
        "reranking",
        reranker,
        "wikiqa/dev.tsv",
        lambda ours, texts: [x["score"] for x in ours(texts)],
        lambda texts: CrossEncoder(reranker).predict(texts),
    )
    yield (
        "token-classification",
        tagger,
        "conll2003/eng.testa",
        plain,
        pipeline("token-classification", tagger, aggregation_strategy="first"),
    )
    yield (
        "question-answering",
        answerer,
        "squad/dev.json",
        plain,
        lambda pairs: among_peers(work / "venv", "answers", model=answerer, pairs=pairs),
    )
    for name in EMBEDDERS:
        yield "embeddings", name, "stsb/dev.tsv", plain, SentenceTransformer(name).encode
    for name in MASKED:
        yield "fill-mask", name, "multi30k/val.en", plain, pipeline("fill-mask", name)


def gap(ours: Any, theirs: Any) -> float:
    """Return the largest difference in any number, or infinity if labels, words or offsets differ."""
    if isinstance(ours, dict):
        # The pipeline spells an entity anew from its tokens, where ours quotes the text between the same offsets.
        return max(gap(ours[key], theirs[key]) for key in ours.keys() - {"word"})
    if isinstance(ours, list):
        return max(map(gap, ours, theirs), default=0) if len(ours) == len(theirs) else np.inf
    return (
        float(np.abs(ours - theirs).max()) if isinstance(ours, float | np.ndarray) else 0 if ours == theirs else np.inf
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with conll2003, mrpc, multi30k, squad, sst2, stsb and wikiqa")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--json", type=Path, default=Path("benchmarks/work/equality.json"))
    arguments, results = parser.parse_args(), []
    for name, model, file, ours, theirs in checks(arguments.work):
        with TemporaryDirectory() as scratch:
            bundle = edge_runtime.load(compress.export(model, task=name, out=Path(scratch, "bundle")).path)  # type: ignore[arg-type]
        task, path = task_of(bundle), arguments.data / file
        data = path.read_text().splitlines() if name == "fill-mask" else path
        examples = task.read(data, Columns(no_labels=True, labels=tuple(TOPICS))).sample(ROWS)
        texts = task.inputs(examples)[:ROWS] if name == "embeddings" else examples.texts
        gaps = np.array(list(map(gap, ours(bundle, texts), theirs(texts))))
        results.append(
            {
                "task": name,
                "model": model,
                "rows": len(gaps),
                "same": int(np.isfinite(gaps).sum()),
                "gap": f"{gaps[np.isfinite(gaps)].max():.0e}",
            }
        )
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    table(list(results[0]), [list(result.values()) for result in results])


if __name__ == "__main__":
    main()

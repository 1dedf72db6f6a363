"""From a bundle's folder to a model that can be called."""

import os
from pathlib import Path

from edge_runtime.answering import QuestionAnswerer
from edge_runtime.cache import Decoder
from edge_runtime.classification import MultiLabelClassifier, Regressor, Reranker, TextClassifier
from edge_runtime.detection import Detector
from edge_runtime.embedding import Embedder
from edge_runtime.filling import MaskFiller
from edge_runtime.generation import Generator, Summarizer, TextToText, Translator
from edge_runtime.graph import Graph, OnnxGraph
from edge_runtime.manifest import ENCODER_FILE, GRAPH_FILE, TOKENIZER_FILE, BundleError, opening, read_manifest
from edge_runtime.model import Predictor
from edge_runtime.reading import ImageReader
from edge_runtime.speech import Transcriber
from edge_runtime.spelling import Speller
from edge_runtime.tagging import Tagger
from edge_runtime.tensors import TensorModel
from edge_runtime.vision import ImageClassifier, ImageEmbedder
from edge_runtime.zero_shot import ZeroShotClassifier

_CLASSIFIERS = (TextClassifier, MultiLabelClassifier, Regressor, Reranker, ZeroShotClassifier)
_GENERATORS = (Generator, TextToText, Translator, Summarizer, Transcriber, ImageReader)
_OTHERS = (ImageClassifier, ImageEmbedder, Detector, Speller, TensorModel)
TASKS: dict[str, type[Predictor]] = {
    kind.task: kind for kind in (*_CLASSIFIERS, Tagger, QuestionAnswerer, Embedder, MaskFiller, *_GENERATORS, *_OTHERS)
}


def load(path: str | os.PathLike[str], threads: int | None = None) -> Predictor:
    """Load a bundle. `threads` is the number of cores that one call may use; the default is all of them."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}.")
    folder = Path(path)
    manifest = read_manifest(folder)
    if manifest.task not in TASKS:
        raise BundleError(f"{folder} is for {manifest.task}, which this runtime cannot run: upgrade it.")
    kind = TASKS[manifest.task]
    with opening(folder):
        encoder = kind.encoder_for(read_tokenizer(folder, manifest.task), manifest.max_length, manifest.settings)
        graph = open_graphs(folder, manifest.task, threads, manifest.target)
        return kind(graph, encoder, manifest.labels, manifest.settings)


def read_tokenizer(folder: Path, task: str) -> str:
    """Return its JSON, which is empty for a task that has none."""
    return (folder / TOKENIZER_FILE).read_text(encoding="utf-8") if TASKS[task].has_tokenizer else ""


def open_graphs(folder: Path, task: str, threads: int | None = None, target: str = "cpu") -> Graph:
    graph, encoder = OnnxGraph(folder / GRAPH_FILE, threads, target), folder / ENCODER_FILE
    if not issubclass(TASKS[task], Generator):
        return graph
    return Decoder(graph, OnnxGraph(encoder, threads, target) if encoder.exists() else None, graph.shapes)

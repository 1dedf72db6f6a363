"""From a bundle's folder to a model that can be called."""

import os
from pathlib import Path

from edge_runtime.classification import TextClassifier
from edge_runtime.graph import OnnxGraph
from edge_runtime.manifest import GRAPH_FILE, TOKENIZER_FILE, BundleError, read_manifest
from edge_runtime.text import TextEncoder

TASKS = {TextClassifier.task: TextClassifier}


def load(path: str | os.PathLike[str], threads: int | None = None) -> TextClassifier:
    """Load a bundle. `threads` is the number of cores that one call may use; the default is all of them."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}.")
    folder = Path(path)
    manifest = read_manifest(folder)
    if manifest.task not in TASKS:
        raise BundleError(f"{folder} is for {manifest.task}, which this runtime cannot run: upgrade it.")
    encoder = TextEncoder((folder / TOKENIZER_FILE).read_text(encoding="utf-8"), manifest.max_length)
    return TASKS[manifest.task](OnnxGraph(folder / GRAPH_FILE, threads, manifest.target), encoder, manifest.labels)

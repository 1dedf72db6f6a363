"""Writing a bundle, and reading one back as a graph."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir

from compress.data.samples import own_sentences
from compress.errors import CompressError
from compress.exporting.graphs import start
from compress.tasks import Interface
from edge_runtime import TextClassifier
from edge_runtime.graph import OnnxGraph
from edge_runtime.manifest import GRAPH_FILE, MANIFEST_FILE, TOKENIZER_FILE, Manifest, checksum, read_manifest

REFERENCES = 10


@dataclass(frozen=True)
class Exported:
    """A bundle in memory."""

    graph: ir.Model
    interface: Interface
    precision: str = "fp32"
    target: str = "cpu"

    def predictor(self, threads: int | None = None) -> TextClassifier:
        return self.interface.predictor(start(self.graph, threads))

    def save(self, folder: Path) -> None:
        interface = self.interface
        folder.mkdir(parents=True, exist_ok=True)
        ir.save(self.graph, folder / GRAPH_FILE)
        (folder / TOKENIZER_FILE).write_text(interface.tokenizer_json, encoding="utf-8")
        texts = own_sentences().texts[:REFERENCES]
        answers = interface.predictor(OnnxGraph(folder / GRAPH_FILE))(texts)
        if not all(np.isfinite(answer["score"]) for answer in answers):
            raise CompressError(f"The {self.precision} model gives NaN, so no bundle was written.")
        manifest = Manifest(
            task=interface.task,
            labels=list(interface.labels),
            max_length=interface.max_length,
            precision=self.precision,
            target=self.target,
            checksums={name: checksum(folder / name) for name in (GRAPH_FILE, TOKENIZER_FILE)},
            references=[
                {"text": text, "ids": tokens.ids, "answer": answer}
                for text, tokens, answer in zip(texts, interface.encoder.encode(texts), answers)
            ],
        )
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(manifest), ensure_ascii=False), encoding="utf-8")


def read_bundle(folder: Path) -> Exported:
    manifest = read_manifest(folder)
    tokenizer_json = (folder / TOKENIZER_FILE).read_text(encoding="utf-8")
    interface = Interface(manifest.task, tuple(manifest.labels), tokenizer_json, manifest.max_length)
    return Exported(ir.load(folder / GRAPH_FILE), interface, manifest.precision, manifest.target)

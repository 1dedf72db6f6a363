"""Writing a bundle, and reading one back as a graph."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from compress.errors import CompressError
from compress.exporting.graphs import start
from compress.tasks import task_of
from compress.tasks.interface import Interface
from edge_runtime import TextModel
from edge_runtime.graph import OnnxGraph
from edge_runtime.manifest import GRAPH_FILE, MANIFEST_FILE, TOKENIZER_FILE, Manifest, checksum, read_manifest
from edge_runtime.text import pad

REFERENCES = 10


@dataclass(frozen=True)
class Exported:
    """A bundle in memory."""

    graph: ir.Model
    interface: Interface
    precision: str = "fp32"
    target: str = "cpu"

    def predictor(self, threads: int | None = None) -> TextModel:
        return self.interface.predictor(start(self.graph, threads, target=self.target))

    def save_graph(self, folder: Path) -> None:
        """Weights that several layers share are stored once."""
        graph = self.graph.clone()
        passes.DeduplicateHashedInitializersPass()(graph)
        folder.mkdir(parents=True, exist_ok=True)
        ir.save(graph, folder / GRAPH_FILE)
        (folder / TOKENIZER_FILE).write_text(self.interface.tokenizer_json, encoding="utf-8")

    def save(self, folder: Path) -> None:
        self.save_graph(folder)
        task, model = task_of(self.interface), self.interface.predictor(OnnxGraph(folder / GRAPH_FILE))
        texts = task.inputs(task.own_examples())[:REFERENCES]
        rows = [model.encoder.encode([text])[0] for text in texts]
        if not np.isfinite(model.run(pad(rows))[model.raw_output]).all():
            raise CompressError(f"The {self.precision} model gives NaN, so no bundle was written.")
        manifest = Manifest(
            **self.interface.stored(),
            precision=self.precision,
            target=self.target,
            checksums={name: checksum(folder / name) for name in (GRAPH_FILE, TOKENIZER_FILE)},
            references=[{"text": x, "ids": row.ids, "answer": y} for x, row, y in zip(texts, rows, model(texts))],
        )
        content = json.dumps(asdict(manifest), ensure_ascii=False, default=lambda x: x.astype(float).round(6).tolist())
        (folder / MANIFEST_FILE).write_text(content, encoding="utf-8")


def read_bundle(folder: Path) -> Exported:
    manifest = read_manifest(folder)
    interface = Interface.read(folder, asdict(manifest))
    return Exported(ir.load(folder / GRAPH_FILE), interface, manifest.precision, manifest.target)

"""Writing a bundle, and reading one back as a graph."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from compress.errors import CompressError
from compress.exporting.graphs import LARGEST_FILE_BYTES, start, weight_bytes
from compress.exporting.parts import join, split
from compress.tasks import task_of
from compress.tasks.interface import Interface
from edge_runtime import Generator, Predictor
from edge_runtime.bundle import open_graphs
from edge_runtime.cache import Decoder
from edge_runtime.manifest import (
    ENCODER_FILE,
    GRAPH_FILE,
    MANIFEST_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Manifest,
    checksum,
    opening,
    read_manifest,
)

REFERENCES = 10
REFERENCE_DECODING = {"max_new_tokens": 4, "num_beams": 1, "do_sample": False}
BUNDLE_FILES = (GRAPH_FILE, ENCODER_FILE, WEIGHTS_FILE, TOKENIZER_FILE)


@dataclass(frozen=True)
class Exported:
    """A bundle in memory."""

    graph: ir.Model
    interface: Interface
    precision: str = "fp32"
    target: str = "cpu"

    def predictor(self, threads: int | None = None) -> Predictor:
        encoder, rest = split(self.graph)
        load = partial(start, threads=threads, target=self.target)
        graph = load(rest)
        if not self.interface.writes:
            return self.interface.predictor(graph)
        return self.interface.predictor(Decoder(graph, None if encoder is None else load(encoder), graph.shapes))

    def save_graph(self, folder: Path) -> None:
        """Weights that several layers share, or two graphs, are stored once."""
        graph = self.graph.clone()
        passes.DeduplicateHashedInitializersPass()(graph)
        folder.mkdir(parents=True, exist_ok=True)
        if self.interface.writes or weight_bytes(graph) >= LARGEST_FILE_BYTES:
            ir.external_data.unload_from_model(graph, folder, WEIGHTS_FILE, size_threshold_bytes=1024)
        for part, name in zip(split(graph), (ENCODER_FILE, GRAPH_FILE)):
            if part is not None:
                ir.save(part, folder / name)
        self.interface.save_tokenizer(folder)

    def save(self, folder: Path) -> None:
        self.save_graph(folder)
        manifest = Manifest(
            **self.interface.stored(),
            precision=self.precision,
            target=self.target,
            checksums={name: checksum(folder / name) for name in BUNDLE_FILES if (folder / name).exists()},
            references=[] if self.interface.reads_files else self._references(folder),
        )
        content = json.dumps(asdict(manifest), ensure_ascii=False, default=lambda x: x.astype(float).round(6).tolist())
        (folder / MANIFEST_FILE).write_text(content, encoding="utf-8")

    def _references(self, folder: Path) -> list[dict[str, Any]]:
        task, model = task_of(self.interface), self.interface.predictor(open_graphs(folder, self.interface.task))
        texts = task.inputs(task.own_examples())[:REFERENCES]
        rows = [model.encoder.encode([text])[0] for text in texts]
        if isinstance(model, Generator):
            raw = next(model.logits_along(model.start(str(texts[0])), rows[1].ids))
            answers = model(map(str, texts), **REFERENCE_DECODING)
        else:
            raw, answers = np.concatenate(model.output(model.raw_output, rows), axis=None), model(texts)
        if not np.isfinite(raw).all():
            raise CompressError(f"The {self.precision} model gives NaN, so no bundle was written.")
        return [{"text": x, "ids": row.ids, "answer": y} for x, row, y in zip(texts, rows, answers)]


def read_bundle(folder: Path) -> Exported:
    manifest = read_manifest(folder)
    with opening(folder):
        interface = Interface.read(folder, asdict(manifest))
        *encoder, graph = (
            ir.external_data.load_to_model(ir.load(folder / name))
            for name in (ENCODER_FILE, GRAPH_FILE)
            if name in manifest.checksums
        )
        return Exported(join(encoder[0], graph) if encoder else graph, interface, manifest.precision, manifest.target)

"""Reading a phone file back, as a model that can be scored like any other."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from compress.errors import InputError, first_line
from compress.folders import EXPORT_FILE, check_version, stored_format
from compress.shipping.mobile_operators import operator_library
from edge_runtime import Predictor, bundle
from edge_runtime.graph import Arrays, OnnxGraph
from edge_runtime.manifest import GRAPH_FILE, checksum
from edge_runtime.tagging import OUTSIDE, Tagger
from edge_runtime.text import Text
from edge_runtime.windows import Document

FORMAT, FORMAT_VERSION = "compress-mobile", 1
TEXT, PROMPT = "text", "prompt"
TASKS = ("text-classification", "multi-label-classification", "regression", "token-classification", "embeddings")
# Metadata comes last in an ONNX file, and ours last of that.
_TAIL_BYTES = 2**20


def is_phone_file(path: Path) -> bool:
    """It may be the file, on its own or not, or its folder."""
    if path.suffix != ".onnx" or not path.is_file():
        return stored_format(path) == FORMAT
    if _notes_on(path):
        return True
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return f'"format": "{FORMAT}"'.encode() in file.read()


class Row(NamedTuple):
    ids: list[int]
    truncated: bool
    outputs: Arrays


class PhoneFile:
    """It stands in for both a graph and its encoder, as tokenizing a text already gives its answer."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        operators = operator_library()
        path = path / GRAPH_FILE if path.is_dir() else path
        notes = _notes_on(path)
        check_version(path, notes.get("format_version", 0), FORMAT_VERSION)
        try:
            if notes and checksum(path) != notes.get("checksum"):
                raise ValueError("it does not match its checksum")
            self.session = OnnxGraph(path, threads, operators=operators).session
            self.metadata = self.session.get_modelmeta().custom_metadata_map
            self.facts = json.loads(self.metadata[FORMAT])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{path} is damaged ({first_line(error)}). Copy or export it again.") from error
        check_version(path, self.facts["format_version"], FORMAT_VERSION)
        self.max_length = self.facts["max_length"]
        self.names = [output.name for output in self.session.get_outputs()]
        # The runtime's embedder has already put the prompt before the text.
        self._fixed = {x.name: np.array([""], object) for x in self.session.get_overridable_initializers()}

    def run(self, text: Text) -> Arrays:
        if not isinstance(text, str):
            raise InputError("A phone file takes one text, not a pair. For pairs, ship the bundle with the C++ host.")
        return dict(zip(self.names, self.session.run(self.names, {TEXT: np.array([text], object), **self._fixed})))

    def encode(self, texts: Sequence[Text]) -> list[Row]:
        return [Row(x["input_ids"][0].tolist(), bool(x["truncated"][0]), x) for x in map(self.run, texts)]

    def predictor(self) -> Predictor:
        task, labels, settings = (self.facts[name] for name in ("task", "labels", "settings"))
        if task == _PhoneTagger.task:
            encoder = Tagger.encoder_for(_unpack(self.metadata["tokenizer"]), self.max_length, settings)
            return _PhoneTagger(self, encoder, labels, settings)  # type: ignore[arg-type]
        kind = type("PhoneModel", (bundle.TASKS[task],), {"each_output": _each_output})
        return kind(self, self, labels, settings)


def _each_output(_: Predictor, name: str, rows: Sequence[Row]) -> Iterator[tuple[int, np.ndarray]]:
    return enumerate(row.outputs[name][0] for row in rows)


class _PhoneTagger(Tagger):
    """The file gives no offsets, so its tokens are lined up with those of the original tokenizer, which does."""

    graph: Any

    def tagged(self, texts: Sequence[Text], name: str) -> Iterator[tuple[Document, np.ndarray]]:
        outside = np.array([label == OUTSIDE for label in self.labels], np.float32)
        for text, row in zip(texts, self.graph.encode(texts)):
            document, ids = self.encoder.document(text), self.encoder.tokenizer.encode(text).ids
            found = np.tile(outside, (len(ids), 1))
            for _, start, stop, first, after in SequenceMatcher(None, ids, row.ids, False).get_opcodes():
                # What was cut off or dropped stays untagged.
                count = min(stop - start, after - first)
                found[start : start + count] = row.outputs[name][0, first : first + count]
            yield document, found[document.lead : document.lead + len(document.offsets)]


def pack(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _unpack(packed: str) -> str:
    return zlib.decompress(base64.b64decode(packed)).decode()


def _notes_on(path: Path) -> dict[str, Any]:
    is_ours = path.name == GRAPH_FILE and stored_format(path.parent) == FORMAT
    return json.loads((path.parent / EXPORT_FILE).read_bytes()) if is_ours else {}

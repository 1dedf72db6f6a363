"""Optimum's layout: an ONNX file of logits beside a transformers configuration and tokenizer."""

import json
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.graphs import add_scores, tidy
from compress.folders import EXPORT_FILE
from edge_runtime.manifest import GRAPH_FILE, TOKENIZER_FILE

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
# The quantizer's nodes take their axes as an input, which older operator sets do not allow.
OLDEST_OPSET = 18


def read_optimum(path: Path) -> Exported:
    from compress.importers.pretrained import load_interface

    file = _graph_file(path)
    folder = next((parent for parent in file.resolve().parents[:2] if (parent / "config.json").is_file()), None)
    if folder is None:
        raise InputError(f"{file} needs the model's config.json and tokenizer beside it, as Optimum saves them.")
    try:
        proto = onnx.load(file)
        if next(opset.version for opset in proto.opset_import if opset.domain in ("", "ai.onnx")) < OLDEST_OPSET:
            proto = onnx.version_converter.convert_version(proto, OLDEST_OPSET)
    except (OSError, DecodeError, RuntimeError, StopIteration, onnx.checker.ValidationError) as error:
        raise InputError(f"Cannot read {file}: {first_line(error)}. Export it again.") from error
    graph = ir.from_proto(proto)
    inputs = {value.name for value in graph.graph.inputs if not value.is_initializer()}
    logits = [value for value in graph.graph.outputs if value.name == "logits" and len(value.shape or "xy") == 2]
    if not logits or not {*INPUTS[:2]} <= inputs <= {*INPUTS}:
        raise InputError(f"{file} is not a text classifier: it must map input_ids and attention_mask to logits.")
    graph.graph.outputs.clear()
    graph.graph.outputs.extend(logits)
    tidy(graph)
    add_scores(graph)
    return Exported(graph, load_interface(folder), _precision(graph))


def write_optimum(exported: Exported, folder: Path) -> None:
    interface, graph = exported.interface, exported.graph
    inputs = [value.name for value in graph.graph.inputs]
    special = [token.content for token in interface.encoder.tokenizer.get_added_tokens_decoder().values()]
    files = {
        # Optimum reads the labels from this, and picks the inputs by the family. The sizes are in the graph.
        "config.json": {
            "model_type": "bert" if "token_type_ids" in inputs else "distilbert",
            "id2label": dict(enumerate(interface.labels)),
            "label2id": {label: index for index, label in enumerate(interface.labels)},
            "max_position_embeddings": interface.max_length,
            "vocab_size": interface.encoder.tokenizer.get_vocab_size(),
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": inputs,
            "model_max_length": interface.max_length,
            "pad_token": next((token for token in special if "pad" in token.lower()), special[0] if special else None),
        },
        EXPORT_FILE: {"format": "compress-optimum", "format_version": 1},
    }
    ir.save(graph, folder / GRAPH_FILE)
    (folder / TOKENIZER_FILE).write_text(interface.tokenizer_json, encoding="utf-8")
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2), encoding="utf-8")


def _graph_file(path: Path) -> Path:
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    if len(files) > 1:
        raise InputError(f"{path} holds {', '.join(file.name for file in files)}. Give the path of the one to use.")
    if not files[0].is_file():
        raise InputError(f"There is no file {path}.")
    return files[0]


def _precision(graph: ir.Model) -> str:
    types = {value.dtype for value in graph.graph.initializers.values()}
    if types & {ir.DataType.INT8, ir.DataType.UINT8}:
        return "int8"
    return "fp16" if ir.DataType.FLOAT16 in types else "fp32"

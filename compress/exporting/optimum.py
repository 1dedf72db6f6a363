"""Optimum's layout: an ONNX file of logits beside a transformers configuration and tokenizer."""

import json
from dataclasses import replace
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.graphs import add_scores, append, set_outputs
from compress.folders import EXPORT_FILE
from compress.tasks import TASKS
from compress.tasks.interface import Interface

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
SPAN_OUTPUTS = ["start_logits", "end_logits"]
# The quantizer's nodes take their axes as an input, which older operator sets do not allow.
OLDEST_OPSET = 18


def read_optimum(path: Path, task: str | None) -> Exported:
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
    graph, interface = ir.from_proto(proto), load_interface(folder, task)
    _check_task(interface)
    kind, outputs = TASKS[interface.task].kind, {value.name: value for value in graph.graph.outputs}
    inputs = {value.name for value in graph.graph.inputs if not value.is_initializer()}
    wanted, rank = SPAN_OUTPUTS if kind == "span" else ["logits"], 3 if kind == "tags" else 2
    has_outputs = all(name in outputs and len(outputs[name].shape or range(rank)) == rank for name in wanted)
    if not has_outputs or not {*INPUTS[:2]} <= inputs <= {*INPUTS}:
        needs = f"it must map input_ids and attention_mask to {' and '.join(wanted)}"
        raise InputError(f"{file} does not do {interface.task}, as its config.json says: {needs}.")
    if kind == "span":
        axis = append(graph, "Constant", value_ints=[2])
        columns = (append(graph, "Unsqueeze", outputs[name], axis) for name in wanted)
        outputs["logits"] = append(graph, "Concat", *columns, axis=2)
    set_outputs(graph, {"logits": outputs["logits"]})
    add_scores(graph, interface.scores_operator)
    return Exported(graph, interface, _precision(graph))


def write_optimum(exported: Exported, folder: Path) -> None:
    interface, graph, task = exported.interface, exported.graph.clone(), TASKS[exported.interface.task]
    _check_task(interface)
    if task.kind == "span":
        sides = (append(graph, "Constant", value_int=side) for side in range(2))
        columns = [append(graph, "Gather", graph.graph.outputs[0], side, axis=2) for side in sides]
        set_outputs(graph, dict(zip(SPAN_OUTPUTS, columns)))
    labels = interface.labels or ("start", "end")
    inputs = [value.name for value in graph.graph.inputs]
    special = [token.content for token in interface.encoder.tokenizer.get_added_tokens_decoder().values()]
    files = {
        # Optimum reads the labels from this, and picks the inputs by the family. The sizes are in the graph.
        "config.json": {
            "model_type": "bert" if "token_type_ids" in inputs else "distilbert",
            "id2label": dict(enumerate(labels)),
            "architectures": [f"{'Bert' if 'token_type_ids' in inputs else 'DistilBert'}For{task.head}"],
            "problem_type": _problem_type(interface),
            "label2id": {label: index for index, label in enumerate(labels)},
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
    replace(exported, graph=graph).save_graph(folder)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2), encoding="utf-8")


def _check_task(interface: Interface) -> None:
    if interface.writes or interface.reads_files:
        raise InputError(f"For {interface.task}, Optimum's graphs take other inputs than ours. Use a bundle.")
    if TASKS[interface.task].head in ("", "MaskedLM"):
        raise InputError(
            f"For {interface.task}, Optimum's graphs give an output for every token and ours only the answer, so the "
            "two do not convert. Start from the PyTorch model, and use a bundle."
        )


def _problem_type(interface: Interface) -> str | None:
    """This is how transformers' pipeline knows what to do with the logits."""
    if TASKS[interface.task].kind == "labels":
        return "multi_label_classification"
    return "regression" if interface.scores_operator == "Identity" else None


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

"""Optimum's layout: an ONNX file of logits beside a transformers configuration and tokenizer."""

import json
from dataclasses import replace
from pathlib import Path

from compress.errors import InputError
from compress.exporting.bundles import Exported
from compress.exporting.foreign import graph_file, precision_of, read_foreign, read_graph
from compress.exporting.graphs import add_scores, append, set_outputs
from compress.folders import EXPORT_FILE
from compress.tasks import TASKS
from compress.tasks.interface import Interface

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
SPAN_OUTPUTS = ["start_logits", "end_logits"]


def read_onnx(path: Path, task: str | None) -> Exported:
    """A graph that has no transformers configuration beside it is taken as it is."""
    file = graph_file(path)
    folder = next((parent for parent in file.resolve().parents[:2] if (parent / "config.json").is_file()), None)
    if task == "tensors" or (folder is None and task is None):
        return read_foreign(file)
    if folder is None:
        raise InputError(f"{file} needs the model's config.json and tokenizer beside it, as Optimum saves them.")
    return _read_optimum(file, folder, task)


def _read_optimum(file: Path, folder: Path, task: str | None) -> Exported:
    from compress.importers.pretrained import load_interface

    graph, interface = read_graph(file), load_interface(folder, task)
    _check_task(interface)
    kind, outputs = TASKS[interface.task].kind, {value.name: value for value in graph.graph.outputs}
    inputs = {value.name for value in graph.graph.inputs if not value.is_initializer()}
    wanted, rank = SPAN_OUTPUTS if kind == "span" else ["logits"], 3 if kind == "tags" else 2
    has_outputs = all(name in outputs and len(outputs[name].shape or range(rank)) == rank for name in wanted)
    if not has_outputs or not {*INPUTS[:2]} <= inputs <= {*INPUTS}:
        needs = f"it must map input_ids and attention_mask to {' and '.join(wanted)}"
        raise InputError(
            f"{file} does not do {interface.task}, as its config.json says: {needs}. Or add --task tensors."
        )
    if kind == "span":
        axis = append(graph, "Constant", value_ints=[2])
        columns = (append(graph, "Unsqueeze", outputs[name], axis) for name in wanted)
        outputs["logits"] = append(graph, "Concat", *columns, axis=2)
    set_outputs(graph, {"logits": outputs["logits"]})
    add_scores(graph, interface.scores_operator)
    return Exported(graph, interface, precision_of(graph))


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

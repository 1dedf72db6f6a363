"""Writing the phone file: one graph from a string to its answer."""

import json
from pathlib import Path

import numpy as np
import onnx_ir as ir

from compress.errors import InputError
from compress.exporting.bundles import Exported
from compress.exporting.graphs import Editor, append, set_outputs
from compress.folders import EXPORT_FILE
from compress.quantization.targets import check_operators
from compress.shipping.mobile_file import FORMAT, FORMAT_VERSION, PROMPT, TASKS, TEXT, PhoneFile, pack
from compress.shipping.mobile_tokenizers import OTHER_WAYS, add_tokenizer, integers
from compress.tasks import task_of
from compress.tasks.interface import Interface
from edge_runtime.manifest import GRAPH_FILE, checksum

STRING_CONCAT_OPSET = 20
REFERENCES = 6


def check_task(task: str) -> None:
    if task not in TASKS:
        raise InputError(f"A phone file does classification, tagging or embeddings, not {task}. {OTHER_WAYS}")


def write_mobile(exported: Exported, folder: Path) -> None:
    if exported.target not in ("cpu", "arm64"):
        raise InputError(f"The bundle has kernels for {exported.target}. For a phone, quantize with --target arm64.")
    check_operators(exported.graph, "arm64")
    graph, interface = exported.graph.clone(), exported.interface
    outputs = {str(value.name): value for value in graph.graph.outputs}
    outputs |= _read_text(graph, interface)
    if interface.labels:
        outputs |= _name_answers(graph, interface, outputs)
    set_outputs(graph, outputs)
    facts = {"format": FORMAT, "format_version": FORMAT_VERSION, "precision": exported.precision, **interface.stored()}
    if interface.task == "token-classification":
        graph.metadata_props["tokenizer"] = pack(interface.tokenizer_json)
    graph.metadata_props["labels"] = json.dumps(interface.labels)
    graph.metadata_props[FORMAT] = json.dumps(facts)
    ir.save(graph, folder / GRAPH_FILE)
    notes = {"checksum": checksum(folder / GRAPH_FILE), "references": _references(folder, interface)}
    (folder / EXPORT_FILE).write_text(json.dumps(facts | notes), encoding="utf-8")


def _read_text(graph: ir.Model, interface: Interface) -> dict[str, ir.Value]:
    """Put a string in place of the graph's inputs, and return what the tokenizer made of it."""
    editor, replaced = Editor(graph, graph.graph[0]), list(graph.graph.inputs)
    text = ir.val(TEXT, ir.DataType.STRING, [1])
    graph.graph.inputs.clear()
    graph.graph.inputs.append(text)
    if prompts := interface.settings.get("prompts"):
        default = prompts.get(interface.settings["default_prompt_name"], "")
        text = _after_prompt(graph, editor, default, text) if default else text
    tokens = add_tokenizer(editor, interface, text)
    shape = editor.node("Shape", tokens.row)
    fills = {"attention_mask": 1, "token_type_ids": 0}
    for old in replaced:
        fill = fills.get(str(old.name))
        old.replace_all_uses_with(tokens.row if fill is None else editor.node("Expand", integers(editor, fill), shape))
    tokens.row.dtype, tokens.truncated.dtype = ir.DataType.INT64, ir.DataType.BOOL
    return {"input_ids": tokens.row, "truncated": tokens.truncated}


def _after_prompt(graph: ir.Model, editor: Editor, default: str, text: ir.Value) -> ir.Value:
    """An input that is also an initializer is optional, so an app can give another prompt."""
    if graph.opset_imports[""] < STRING_CONCAT_OPSET:
        raise InputError("The graph's opset is too old to add the model's prompt. Export from the PyTorch model.")
    prompt = _strings(graph, PROMPT, [default])
    graph.graph.inputs.append(prompt)
    return editor.node("StringConcat", prompt, text)


def _name_answers(graph: ir.Model, interface: Interface, outputs: dict[str, ir.Value]) -> dict[str, ir.Value]:
    scores = outputs["scores"]
    best = append(graph, "ArgMax", scores, axis=-1, keepdims=0)
    last_axis = append(graph, "Constant", value_ints=[-1])
    named = {
        "label": append(graph, "Gather", _strings(graph, "label_names", list(interface.labels)), best),
        "score": append(graph, "ReduceMax", scores, last_axis, keepdims=0),
    }
    if interface.task == "token-classification":
        tokenizer = interface.encoder.tokenizer
        spellings = [tokenizer.id_to_token(index) or "" for index in range(tokenizer.get_vocab_size())]
        named["tokens"] = append(graph, "Gather", _strings(graph, "token_names", spellings), outputs["input_ids"])
    for name in named.keys() - {"score"}:
        named[name].dtype = ir.DataType.STRING
    return named


def _strings(graph: ir.Model, name: str, strings: list[str]) -> ir.Value:
    tensor = ir.StringTensor([string.encode() for string in strings], shape=ir.Shape([len(strings)]), name=name)
    value = ir.val(name, ir.DataType.STRING, [len(strings)], const_value=tensor)
    graph.graph.register_initializer(value)
    return value


def _references(folder: Path, interface: Interface) -> list[dict[str, object]]:
    """What an app's self-test compares with. They are ASCII, which every platform's operator reads alike."""
    file, name = PhoneFile(folder / GRAPH_FILE), "scores" if interface.labels else "embedding"
    texts = [text for text in task_of(interface).own_examples().texts if isinstance(text, str) and text.isascii()]
    answers = {text: file.run(text) for text in texts[:REFERENCES]}
    return [
        {TEXT: text, "input_ids": x["input_ids"][0].tolist(), name: np.round(x[name][0].astype(float), 6).tolist()}
        for text, x in answers.items()
    ]

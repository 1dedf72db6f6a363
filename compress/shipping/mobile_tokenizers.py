"""A Hugging Face tokenizer, as the operators that ONNX Runtime's phone packages have."""

import base64
import json
from collections.abc import Collection
from typing import Any, NamedTuple, NoReturn

import numpy as np
import onnx_ir as ir
from tokenizers import Tokenizer

from compress.errors import InputError
from compress.exporting.graphs import Editor
from compress.tasks.interface import Interface

EXTENSIONS_DOMAIN = "com.microsoft.extensions"
OTHER_WAYS = "Ship the bundle with the C++ host (docs/cpp.md) or, in React Native, with the TypeScript one."

Part = dict[str, Any]


class Tokenized(NamedTuple):
    row: ir.Value
    """(1, tokens), cut to the model's length, with its special tokens."""
    truncated: ir.Value


def add_tokenizer(editor: Editor, interface: Interface, text: ir.Value) -> Tokenized:
    description = json.loads(interface.tokenizer_json)
    tokenizer, kind = Tokenizer.from_str(interface.tokenizer_json), description["model"]["type"]
    if kind not in _OPERATORS:
        _refuse(f"a {kind} tokenizer")
    ids = _OPERATORS[kind](editor, description, tokenizer, text)
    sample = tokenizer.encode("a")
    places = [at for at, source in enumerate(sample.sequence_ids) if source is not None]
    lead, trail = sample.ids[: places[0]], sample.ids[places[-1] + 1 :]
    room = integers(editor, interface.max_length - len(lead) - len(trail))
    kept = editor.node("Slice", ids, integers(editor, 0), room)
    row = editor.node("Concat", integers(editor, *lead), kept, integers(editor, *trail), axis=0)
    return Tokenized(
        editor.node("Unsqueeze", row, integers(editor, 0)), editor.node("Greater", editor.node("Shape", ids), room)
    )


def integers(editor: Editor, *values: int) -> ir.Value:
    return editor.constant(f"text.{list(values)}", np.array(values, np.int64))


def _wordpiece(editor: Editor, description: Part, tokenizer: Tokenizer, text: ir.Value) -> ir.Value:
    steps = _steps(description, "normalizer", {"BertNormalizer", "Lowercase"})
    _steps(description, "pre_tokenizer", {"BertPreTokenizer"})
    bert, model = steps.get("BertNormalizer", {}), description["model"]
    tokens = (tokenizer.id_to_token(index) or "" for index in range(tokenizer.get_vocab_size()))
    ids, _, _ = editor.nodes(
        "BertTokenizer",
        3,
        text,
        domain=EXTENSIONS_DOMAIN,
        # The operator numbers its lines and skips empty ones. No word has a space, so a space holds a place.
        vocab_file="\n".join(token if token.split() == [token] else " " for token in tokens),
        do_lower_case=int(bert.get("lowercase") or "Lowercase" in steps),
        strip_accents=int(bert.get("lowercase", 0) if bert.get("strip_accents") is None else bert["strip_accents"]),
        tokenize_chinese_chars=int(bert.get("handle_chinese_chars", 0)),
        suffix_indicator=model["continuing_subword_prefix"],
        # It insists on these and wraps the ids in two of them, which the model's own replace.
        **{f"{role}_token": model["unk_token"] for role in ("unk", "cls", "sep", "pad", "mask")},
    )
    return editor.node("Slice", ids, integers(editor, 1), integers(editor, -1))


def _unigram(editor: Editor, description: Part, tokenizer: Tokenizer, text: ir.Value) -> ir.Value:
    from sentencepiece import sentencepiece_model_pb2

    # SentencePiece strips and squeezes spaces by itself, which is all that converted tokenizers use these two for.
    steps = _steps(description, "normalizer", {"Precompiled", "Strip", "Replace"})
    _steps(description, "pre_tokenizer", {"WhitespaceSplit", "Metaspace"})
    proto, model = sentencepiece_model_pb2.ModelProto(), description["model"]  # type: ignore[attr-defined]
    proto.normalizer_spec.precompiled_charsmap = base64.b64decode(
        steps.get("Precompiled", {}).get("precompiled_charsmap", "")
    )
    kinds = {token["id"]: "CONTROL" for token in description["added_tokens"] if token["special"]}
    kinds[model["unk_id"]] = "UNKNOWN"
    for index, (piece, score) in enumerate(model["vocab"]):
        proto.pieces.add(piece=piece, score=score, type=kinds.get(index, "NORMAL"))
    no_sampling = integers(editor, 0), editor.constant("text.alpha", np.zeros(1, np.float32))
    no = editor.constant("text.no", np.zeros(1, bool))
    stored = base64.b64encode(proto.SerializeToString()).decode()
    ids, _ = editor.nodes(
        "SentencepieceTokenizer", 2, text, *no_sampling, no, no, no, domain=EXTENSIONS_DOMAIN, model=stored
    )
    return editor.node("Cast", ids, to=ir.DataType.INT64)


def _steps(description: Part, stage: str, possible: Collection[str]) -> dict[str, Part]:
    steps, waiting = {}, [description[stage]]
    for step in waiting:
        if step and step["type"] == "Sequence":
            waiting += step.get("normalizers") or step.get("pretokenizers") or []
        elif step:
            steps[step["type"]] = step
    if lacking := sorted(steps.keys() - possible):
        _refuse(f"a {description['model']['type']} tokenizer with {', '.join(lacking)}")
    return steps


def _refuse(what: str) -> NoReturn:
    raise InputError(f"ONNX Runtime's phone packages have no operator for {what}. {OTHER_WAYS}")


_OPERATORS = {"WordPiece": _wordpiece, "Unigram": _unigram}

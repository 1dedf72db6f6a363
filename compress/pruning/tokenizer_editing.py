"""Taking tokens out of a tokenizer.json, for WordPiece, Unigram and BPE."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

Description = dict[str, Any]
"""A parsed tokenizer.json."""


def with_their_parts(description: Description, wanted: set[int]) -> set[int]:
    """BPE reaches a token only by merging smaller ones, so those have to stay too."""
    model = description["model"]
    parts: dict[int, list[int]] = defaultdict(list)
    for merge in model.get("merges", ()):
        first, second, whole = _merge_ids(model, merge)
        parts[whole] += [first, second]
    unknown = model.get("unk_id") if model["type"] == "Unigram" else model["vocab"].get(model.get("unk_token"))
    kept, waiting = set(), [*wanted, *([] if unknown is None else [unknown])]
    while waiting:
        if (token := waiting.pop()) not in kept:
            kept.add(token)
            waiting += parts[token]
    return kept


def keep_tokens(original: Description, kept: Sequence[int]) -> Description:
    """`kept` is in ascending order, and each token's new id is its place in it."""
    description, new = deepcopy(original), {old: index for index, old in enumerate(kept)}
    model = description["model"]
    if model["type"] == "Unigram":
        # The scores were 32-bit numbers, so further digits only make the file larger.
        model["vocab"] = [
            [token, float(f"{score:.8g}")] for old, (token, score) in enumerate(model["vocab"]) if old in new
        ]
        model["unk_id"] = new.get(model["unk_id"])
    else:
        if "merges" in model:
            model["merges"] = [merge for merge in model["merges"] if _merge_ids(model, merge)[2] in new]
        model["vocab"] = {token: new[old] for token, old in model["vocab"].items() if old in new}
    for token in description["added_tokens"]:
        token["id"] = new[token["id"]]
    _renumber(description["post_processor"] or {}, new)
    return description


def _merge_ids(model: Description, merge: Sequence[str]) -> list[int]:
    first, second = merge
    whole = first + second.removeprefix(model.get("continuing_subword_prefix") or "")
    return [model["vocab"][token] for token in (first, second, whole)]


def _renumber(processor: Description, new: Mapping[int, int]) -> None:
    for inner in processor.get("processors", ()):
        _renumber(inner, new)
    for token in processor.get("special_tokens", {}).values():
        token["ids"] = [new[old] for old in token["ids"]]
    for role in {"cls", "sep"} & processor.keys():
        processor[role][1] = new[processor[role][1]]

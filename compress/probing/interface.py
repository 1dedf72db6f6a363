"""A hand-written module's task, labels and tokenizer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from compress.errors import InputError
from compress.model.architecture import Architecture
from compress.probing.calling import Calling, Rows
from compress.probing.twin import Twin
from compress.tasks import TASKS
from compress.tasks.interface import Interface
from edge_runtime.forward import Forward, Sequences


def task_for(sizes: Architecture, forward: Forward, chosen: str | None, name: str) -> str:
    possible = _possible_tasks(sizes, forward)
    if not possible:
        raise InputError(
            f"{name} does none of the supported tasks. A causal model must score each word at each token, "
            "and any other must pool its tokens or have a head."
        )
    if chosen not in (None, *possible):
        raise InputError(f"{name} cannot do {chosen}. Its outputs suit {', '.join(possible)}.")
    return chosen or possible[0]


def _possible_tasks(sizes: Architecture, forward: Forward) -> list[str]:
    """The likeliest comes first."""
    if sizes.is_causal or sizes.encoder:
        tasks = ["text2text-generation", "translation", "summarization"] if sizes.encoder else ["text-generation"]
        return tasks * (sizes.is_causal and sizes.pooling == "none" and sizes.outputs == sizes.vocabulary)
    if sizes.pooling == "none":
        return ["token-classification"] * (sizes.outputs > 1)
    if sizes.unit_length or not sizes.outputs:
        return ["embeddings"]
    if sizes.outputs == 1:
        return ["text-classification", "regression"][:: 1 if forward.ending == "sigmoid" else -1]
    by_ending = {"none": ["text-classification", "multi-label-classification", "embeddings"]}
    return (by_ending | {"sigmoid": ["multi-label-classification"]}).get(forward.ending, ["text-classification"])


def interface_for(twin: Twin, calling: Calling, name: str, task: str, labels: Sequence[str] | None) -> Interface:
    sizes, forward, given = twin.model.architecture, twin.forward, calling.module.tokenizer
    if labels is not None and len(labels) != sizes.outputs * TASKS[task].has_labels:
        raise InputError(f"There are {len(labels)} labels, and {name} has {sizes.outputs} outputs for {task}.")
    labels = tuple(labels or map(str, range(sizes.outputs * TASKS[task].has_labels)))
    read, example = forward.source or forward.tokens, calling.example.ids if calling.beside is None else calling.beside
    tokenizer = _for_ids(sizes.vocabulary, read.padding_id) if given is None else _checked(given, sizes, read, name)
    settings = _writing(twin, calling, name) if sizes.is_causal else _settings(sizes, forward)
    settings |= {"forward": forward.stored()} | ({"ids_in_a_row": example.shape[1]} if given is None else {})
    return Interface(task, labels, tokenizer.to_str(), read.longest, settings)


def _settings(sizes: Architecture, forward: Forward) -> dict[str, Any]:
    if sizes.kind == "vector":
        dimensions = sizes.outputs or sizes.pooler_size or sizes.hidden
        return {"dimensions": dimensions, "prompts": {}, "default_prompt_name": None}
    return {"sigmoid": forward.ending == "sigmoid"} if sizes.kind == "value" else {}


def _writing(twin: Twin, calling: Calling, name: str) -> dict[str, Any]:
    if twin.forward.source is None:
        first, last = (getattr(calling.module.tokenizer, f"{end}_token_id", None) for end in ("bos", "eos"))
    else:
        first, last = _ends(calling.example, twin.forward.tokens, name)
    decoding = {"start": [first or 0], "decoding": {} if last is None else {"eos_token_id": last}}
    return decoding | {
        "longest": twin.forward.tokens.longest,
        "chat_template": None,
        "special_tokens": {},
        "prefix": "",
    }


def _ends(targets: Rows, tokens: Sequences, name: str) -> tuple[int, int]:
    """Nothing in a decoder's arithmetic says where its text starts or stops."""
    rows = [ids[real & (ids != tokens.padding_id)].tolist() for ids, real in zip(*targets)]
    ends = {(*row[:1], *row[1:][-1:]) for row in rows}
    if len(ends) != 1 or len({*map(tuple, rows)}) < 2 or len(pair := ends.pop()) != 2:
        raise InputError(
            f"The example's '{tokens.name}' must show how {name} starts and stops: "
            "give it two or more whole rows, each from the start token to the end token."
        )
    return pair[0], pair[1]


def _for_ids(vocabulary: int, padding_id: int | None) -> Tokenizer:
    """Its words are the ids, written out. Any other word is past the end of the table, so that it fails."""
    words = {str(index): index for index in range(vocabulary)} | {"[UNK]": vocabulary}
    tokenizer = Tokenizer(models.WordPiece(words, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if padding_id is not None:
        tokenizer.normalizer = normalizers.Replace(Regex(rf"( +{padding_id})+ *$"), "")
    return tokenizer


def _checked(given: Any, sizes: Architecture, tokens: Sequences, name: str) -> Tokenizer:
    tokenizer = deepcopy(getattr(given, "backend_tokenizer", given))
    if not isinstance(tokenizer, Tokenizer):
        raise InputError(
            f"The tokenizer must be one of transformers or of tokenizers, not a {type(given).__name__}. "
            "Without one, give the data as ids."
        )
    if (size := tokenizer.get_vocab_size()) > sizes.vocabulary:
        raise InputError(f"The tokenizer has {size} tokens, but {name} {sizes.vocabulary}.")
    if (
        tokenizer.padding
        and not (sizes.encoder or sizes).is_causal
        and tokens.mask is None
        and tokens.padding_id is None
    ):
        raise InputError(
            f"The tokenizer pads, and {name} reads padding as text, which a bundle would not give it. "
            "Leave the tokenizer out, and give the data as padded ids."
        )
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer

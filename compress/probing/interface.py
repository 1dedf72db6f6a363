"""A hand-written module's task, labels and tokenizer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from compress.errors import InputError
from compress.importers.modules import AnyModule
from compress.model.architecture import Architecture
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
    if sizes.is_causal:
        return ["text-generation"] * (sizes.pooling == "none" and sizes.outputs == sizes.vocabulary)
    if sizes.pooling == "none":
        return ["token-classification"] * (sizes.outputs > 1)
    if sizes.unit_length or not sizes.outputs:
        return ["embeddings"]
    if sizes.outputs == 1 or forward.binary:
        return ["text-classification", "regression"][:: 1 if forward.ending == "sigmoid" else -1]
    by_ending = {"none": ["text-classification", "multi-label-classification", "embeddings"]}
    return (by_ending | {"sigmoid": ["multi-label-classification"]}).get(forward.ending, ["text-classification"])


def interface_for(
    sizes: Architecture,
    forward: Forward,
    module: AnyModule,
    name: str,
    task: str,
    labels: Sequence[str] | None,
    usual_length: int,
) -> Interface:
    given, outputs = module.tokenizer, sizes.outputs * TASKS[task].has_labels
    if labels is not None and len(labels) != outputs:
        raise InputError(f"There are {len(labels)} labels, and {name} has {outputs} for {task}.")
    tokenizer = _for_ids(forward.tokens) if given is None else _checked(given, sizes, forward.tokens, name)
    settings = _settings(sizes, forward, given) | {"forward": forward.stored()}
    settings |= {"ids_in_a_row": usual_length} if given is None else {}
    return Interface(task, tuple(map(str, labels or range(outputs))), tokenizer.to_str(), sizes.positions, settings)


def _settings(sizes: Architecture, forward: Forward, tokenizer: Any) -> dict[str, Any]:
    if sizes.kind == "vector":
        dimensions = sizes.outputs or sizes.pooler_size or sizes.hidden
        return {"dimensions": dimensions, "prompts": {}, "default_prompt_name": None}
    if sizes.kind == "tokens":
        first, last = (getattr(tokenizer, f"{end}_token_id", None) for end in ("bos", "eos"))
        chatting: dict[str, Any] = {"chat_template": None, "special_tokens": {}, "prefix": ""}
        decoding = {} if last is None else {"eos_token_id": last}
        return chatting | {"start": [first or 0], "longest": sizes.positions, "decoding": decoding}
    return {"sigmoid": forward.ending == "sigmoid"} if sizes.kind == "value" else {}


def _for_ids(tokens: Sequences) -> Tokenizer:
    """Its words are the ids, written out. Any other word is past the end of the table, so that it fails."""
    words = {str(index): index for index in range(tokens.vocabulary)} | {"[UNK]": tokens.vocabulary}
    tokenizer = Tokenizer(models.WordPiece(words, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if tokens.padding_id is not None:
        tokenizer.normalizer = normalizers.Replace(Regex(rf"( +{tokens.padding_id})+ *$"), "")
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
    if tokenizer.padding and not sizes.is_causal and tokens.mask is None and tokens.padding_id is None:
        raise InputError(
            f"The tokenizer pads, and {name} reads padding as text, which a bundle would not give it. "
            "Leave the tokenizer out, and give the data as padded ids."
        )
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer

"""Removing the tokens that a model's languages and data do not need, from its word table and its tokenizer."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from tokenizers import Tokenizer

from compress.errors import InputError
from compress.model.building import build
from compress.model.checkpoint import Checkpoint
from compress.pruning.tokenizer_editing import keep_tokens, with_their_parts
from compress.settings import unknown
from edge_runtime.text import Text

WORDS_PER_LANGUAGE = 100_000
# The share of a language's running text that keeps its tokens. The rest is spelt in smaller ones.
COVERAGE = 0.995
# How words stand in text, and how often: after a space or not, and in which case.
_FORMS = ((" {}", str.lower, 1.0), (" {}", str.capitalize, 0.3), ("{}", str.capitalize, 0.02))
# The word lists are case-folded, so "NATO" and "Straße" are found only by looking their tokens up in them.
OTHER_SPELLING_SHARE = 0.03
_MARKER = re.compile("^(##|▁|Ġ)")
_ALWAYS_KEPT = re.compile(r"(##)?.|<0x..>|(##|▁|Ġ)?([!-~]|\W|[0-9]{2,4}|[!-/:-@\[-`{-~]{2,3})", re.DOTALL)
TEXTS_AT_ONCE = 4096


def prune_vocabulary(checkpoint: Checkpoint, languages: Sequence[str], texts: Sequence[Text]) -> Checkpoint:
    """Special and single-character tokens always stay, so that any text still tokenizes."""
    if checkpoint.interface.writes:
        raise InputError("--languages is for models that only read. One that writes would lose words of its own.")
    if checkpoint.interface.reads_files:
        raise InputError("--languages is for models that read text.")
    description, model = json.loads(checkpoint.interface.tokenizer_json), checkpoint.model
    tokenizer = Tokenizer.from_str(checkpoint.interface.tokenizer_json)
    vocabulary = tokenizer.get_vocab()
    wanted = {index for token, index in vocabulary.items() if _ALWAYS_KEPT.fullmatch(token)}
    wanted |= {*tokenizer.get_added_tokens_decoder(), *tokens_in(tokenizer, texts)}
    for language in languages:
        wanted |= _language_tokens(tokenizer, language)
    kept = sorted(with_their_parts(description, wanted))
    weights, sizes = model.state_dict(), {"vocabulary": len(kept)}
    sliced = ["embeddings.words.weight"]
    if model.architecture.pooling == "focus":
        sliced, sizes = [*sliced, "head.output.weight", "head.output.bias"], sizes | {"outputs": len(kept)}
    weights |= {name: weights[name][torch.tensor(kept)] for name in sliced}
    interface = replace(
        checkpoint.interface,
        tokenizer_json=json.dumps(keep_tokens(description, kept), ensure_ascii=False, separators=(",", ":")),
    )
    return Checkpoint(build(model.architecture.model_copy(update=sizes), weights), interface)


def tokens_in(tokenizer: Tokenizer, texts: Sequence[Text]) -> set[int]:
    starts = range(0, len(texts), TEXTS_AT_ONCE)
    encoded = (row for at in starts for row in tokenizer.encode_batch_fast(list(texts[at : at + TEXTS_AT_ONCE])))
    return {index for row in encoded for index in row.ids}


def share_respelt(before: Checkpoint, after: Checkpoint, texts: Sequence[Text]) -> float:
    """Return the share of these texts' tokens that pruning took away."""
    encoder, kept = before.interface.encoder, after.interface.encoder.tokenizer.get_vocab()
    tokens = [index for row in encoder.encode(texts) for index in row.ids]
    return float(np.mean([encoder.tokenizer.id_to_token(index) not in kept for index in tokens]))


def _language_tokens(tokenizer: Tokenizer, language: str) -> set[int]:
    import wordfreq

    if language not in (known := wordfreq.available_languages()):
        raise InputError(f"--languages: {unknown('language', language, sorted(known), guess=False)}")
    frequencies, vocabulary = wordfreq.get_frequency_dict(language), tokenizer.get_vocab()
    words, mass = list(islice(frequencies, WORDS_PER_LANGUAGE)), np.zeros(max(vocabulary.values()) + 1)
    for place, case, share in _FORMS:
        spelt = [place.format(case(word)) for word in words]
        ids = [row.ids for row in tokenizer.encode_batch_fast(spelt, add_special_tokens=False)]
        weights = np.repeat([share * frequencies[word] for word in words], list(map(len, ids)))
        mass += np.bincount([index for row in ids for index in row], weights, len(mass))
    descending = np.sort(mass)[::-1]
    least = descending[np.searchsorted(descending.cumsum(), COVERAGE * mass.sum())]
    for token, index in vocabulary.items():
        word = _MARKER.sub("", token).casefold()
        share = 1 if word != _MARKER.sub("", token).lower() else OTHER_SPELLING_SHARE
        mass[index] += share * frequencies.get(word, 0) * (token != token.casefold())
    return set(np.flatnonzero(mass >= least).tolist())

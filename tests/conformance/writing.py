"""The suite's models that write, and the calls that try each setting of decoding on them."""

from collections import Counter
from dataclasses import replace

import writers
from conformance.inputs import LONG, TEXTS
from conformance.vocabularies import SIZE

from compress.sources import Source

CHAT = "{% for m in messages %}\n{{ bos_token }}{{ m.role | upper }}: {{ m.content | trim }}\n{% endfor %}\nASSISTANT:"
MODELS = {
    "text-generation-bpe": ("llama", {"chat_template": CHAT}),
    # Its heads are of a size that GroupQueryAttention does not take.
    "text-generation-unigram": ("qwen2", {}),
    "translation-unigram": ("t5", {"prefix": "translate: ", "chat_template": None}),
    "summarization-bpe": ("bart", {"decoding": {"num_beams": 2, "max_length": 9, "forced_eos_token_id": 2}}),
}
CONTROLS = [
    {},
    {"num_beams": 3},
    {"num_beams": 4, "early_stopping": True, "length_penalty": 2.0, "no_repeat_ngram_size": 2, "min_new_tokens": 3},
    {"num_beams": 2, "early_stopping": "never", "length_penalty": 0.5, "renormalize_logits": True},
    {"repetition_penalty": 1.5, "no_repeat_ngram_size": 3, "forced_eos_token_id": 7, "num_beams": 1},
    {"min_length": 9, "forced_bos_token_id": 9},
    # Each of these leaves one token to sample.
    *({"do_sample": True, "num_beams": 1, **cut} for cut in ({"top_k": 1}, {"top_k": 0, "top_p": 1e-6}, {"min_p": 1})),
]


def exported_writers(tokenizers):
    for name, (family, settings) in MODELS.items():
        task, _, tokenizer = name.rpartition("-")
        exported = Source(writers.random_model(family, vocab_size=SIZE), tokenizers[tokenizer], task=task).exported()
        interface = replace(exported.interface, settings=exported.interface.settings | settings)
        yield name, replace(exported, interface=interface)


def writing_calls(model):
    some, short = [TEXTS[0], TEXTS[7]], {"max_new_tokens": 12}
    written = model(some, **short)
    first = written[0].ids
    # A random model never ends a text, so two tokens that it does write are made to.
    ends = [token for token, _ in Counter(token for x in written for token in x.ids[3:]).most_common(2)]
    options = [short | {"eos_token_id": ends} | controls for controls in CONTROLS]
    options += [
        short | {"bad_words_ids": [first[:2], first[3:4]]},
        short | {"suppress_tokens": first[1:2], "begin_suppress_tokens": first[:1]},
        short | {"stop_strings": [model.encoder.tokenizer.decode(first[2:5], False).strip()]},
        {"max_length": 40, "repetition_penalty": 2.0},
    ]
    chats = [[{"role": "system", "content": " Be brief. "}, {"role": "user", "content": text}] for text in some]
    prompts = [*TEXTS, LONG * 3, *(chats if model.settings["chat_template"] else ())]
    return [(x, {"max_new_tokens": 5}) for x in prompts] + [(x, chosen) for x in some for chosen in options]

"""A float bundle writes what transformers writes, token for token."""

from collections import Counter
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import torch
import writers

import compress
import edge_runtime
from compress.sources import Source

TEXTS = [*writers.sentences(3, seed=1), "Größe 今天 👍", " ".join(writers.sentences(40, seed=2))[:900]]
CONTROLS = [
    {},
    {"num_beams": 3},
    {"num_beams": 4, "early_stopping": True, "length_penalty": 2.0, "no_repeat_ngram_size": 2, "min_new_tokens": 3},
    {
        "num_beams": 2,
        "early_stopping": "never",
        "length_penalty": 0.5,
        "repetition_penalty": 1.3,
        "renormalize_logits": True,
    },
    {"repetition_penalty": 1.5, "no_repeat_ngram_size": 3, "forced_eos_token_id": 7},
]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(family):
        theirs = writers.random_model(family)
        written = compress.export(**writers.with_tokenizer(theirs), out=tmp_path_factory.mktemp(family))
        return theirs, edge_runtime.load(written.path), written.path

    return export


@pytest.mark.parametrize("family", writers.FAMILIES)
def test_greedy_and_beam_search_match_alone_and_batched(exported, family):
    theirs, ours, _ = exported(family)
    # A random model never ends a text, so two tokens that it does write are made to.
    common = Counter(token for answer in ours(TEXTS, max_new_tokens=12, num_beams=2) for token in answer.ids[3:])
    for controls in CONTROLS:
        options = controls | {"max_new_tokens": 12, "eos_token_id": [token for token, _ in common.most_common(2)]}
        expected = [writers.their_tokens(theirs, text, **options) for text in TEXTS]
        assert [answer.ids for answer in ours(TEXTS, **options)] == expected, options
        assert ours(TEXTS[0], **options).ids == expected[0]


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_a_text_that_outgrows_its_cache_still_matches(exported, family):
    theirs, ours, _ = exported(family)
    options = {"max_new_tokens": 150, "min_new_tokens": 150, "repetition_penalty": 2.0}
    assert ours(TEXTS[:2], **options)[1].ids == writers.their_tokens(theirs, TEXTS[1], **options)


def test_banned_and_forced_tokens_match(exported):
    theirs, ours, _ = exported("bart")
    first = ours(TEXTS[0], max_new_tokens=6).ids
    for options in (
        {"bad_words_ids": [first[:2], first[3:4]]},
        {"suppress_tokens": first[:1], "min_length": 5},
        {"forced_bos_token_id": 9, "begin_suppress_tokens": first},
    ):
        assert ours(TEXTS[0], max_length=9, **options).ids == writers.their_tokens(
            theirs, TEXTS[0], max_length=9, **options
        )


@pytest.mark.parametrize("form", [{"format": "torchscript"}, {"standard": True}], ids=str)
@pytest.mark.parametrize("family", ["llama", "t5"])
def test_other_exports_write_the_same(exported, family, form, tmp_path):
    theirs, ours, _ = exported(family)
    written = compress.export(**writers.with_tokenizer(theirs), **form, out=tmp_path / "out")
    options = {"max_new_tokens": 8, "num_beams": 2}
    assert compress.predict(written, TEXTS, **options) == ours(TEXTS, **options)
    assert not {"GroupQueryAttention", "SimplifiedLayerNormalization"} & set(written.model.operators or ())


@pytest.mark.parametrize(
    "options", [{"top_k": 5}, {"top_k": 0, "top_p": 0.3, "temperature": 0.7}, {"min_p": 0.4}], ids=str
)
def test_samples_follow_the_distribution_that_transformers_samples(exported, options):
    theirs, ours, _ = exported("gpt2")
    ids = writers.tokenizer(False)(TEXTS[0], return_tensors="pt").input_ids
    step = theirs.generate(
        ids, do_sample=True, max_new_tokens=1, output_scores=True, return_dict_in_generate=True, **options
    )
    expected = step.scores[0][0].softmax(-1).numpy()
    drawn = [answer.ids[0] for answer in ours([TEXTS[0]] * 1500, do_sample=True, seed=0, max_new_tokens=1, **options)]
    assert expected[drawn].all()
    assert np.abs(np.bincount(drawn, minlength=len(expected)) / len(drawn) - expected).max() < 0.04


@pytest.mark.parametrize("beams", [1, 3])
def test_a_seed_repeats_a_sample(exported, beams):
    _, ours, _ = exported("gpt2")
    options = {"do_sample": True, "max_new_tokens": 10, "num_beams": beams}
    assert ours(TEXTS[0], seed=1, **options) == ours(TEXTS, seed=1, **options)[0] != ours(TEXTS[0], seed=2, **options)


def test_a_stream_is_the_text_in_whole_characters(exported):
    _, ours, _ = exported("gpt2")
    spell = ours.encoder.tokenizer
    # Only the two bytes of one character may be written, and each must follow the other.
    lead, trail = spell.encode("ж").ids
    others = [token for token in range(writers.VOCABULARY) if token not in (lead, trail)]
    options = {"suppress_tokens": others, "begin_suppress_tokens": [trail], "bad_words_ids": [[lead] * 2, [trail] * 2]}
    assert list(ours.stream("bal", max_new_tokens=6, **options)) == ["ж"] * 3
    for seed in range(10):
        options = {"do_sample": True, "seed": seed, "max_new_tokens": 20, "top_k": 0}
        assert "".join(ours.stream(TEXTS[3], **options)) == ours(TEXTS[3], **options)


def test_a_stop_string_ends_the_text(exported):
    _, ours, _ = exported("gpt2")
    whole = ours(TEXTS[0], max_new_tokens=20, repetition_penalty=3)
    stop = next(word for word in writers.WORDS if word in whole[5:-8])
    cut = ours(TEXTS[0], max_new_tokens=20, repetition_penalty=3, stop_strings=stop)
    assert (stop in cut, cut.finished, whole.finished) == (True, True, False)
    assert whole.startswith(cut) and len(cut.ids) < 20


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_an_empty_or_over_long_input_is_answered_and_a_cut_shows(exported, family):
    _, ours, _ = exported(family)
    empty, long = ours(["", "bal " * 3000], max_new_tokens=4, min_new_tokens=4)
    assert [(len(answer.ids), answer.truncated) for answer in (empty, long)] == [(4, False), (4, True)]


def test_a_conversation_goes_through_the_template(exported):
    theirs, ours, _ = exported("llama")
    messages = [{"role": "user", "content": "bal dem"}]
    text = writers.tokenizer(False).apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert ours(messages, max_new_tokens=6).ids == writers.their_tokens(theirs, text, max_new_tokens=6)
    assert ours([messages, "bal"], max_new_tokens=6)[0] == "".join(ours.stream(messages, max_new_tokens=6))


def test_a_template_cannot_reach_python(exported):
    _, ours, _ = exported("llama")
    settings = {**ours.settings, "chat_template": "{{ messages.__class__.__mro__[1].__subclasses__() }}"}
    with pytest.raises(ValueError, match="unsafe"):
        type(ours)(ours.graph, ours.encoder, (), settings)([{"role": "user", "content": ""}])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 3}, "no decoding option 'max_tokens'"),
        ({"num_beams": 0}, "num_beams"),
        ({"do_sample": True, "temperature": 0}, "temperature"),
        ({"eos_token_id": 10**6}, "token id"),
    ],
)
def test_a_bad_option_is_named(exported, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        exported("gpt2")[1]("bal", **options)


@pytest.mark.parametrize("family", ["gpt2", "t5", "bart"])
def test_cached_logits_are_those_of_one_whole_pass(exported, family):
    theirs, ours, _ = exported(family)
    start, ids = ours.start(TEXTS[0]), np.random.default_rng(0).integers(3, writers.VOCABULARY, 300).tolist()
    inputs = {"decoder_input_ids" if start.source else "input_ids": torch.tensor([start.ids + ids[:-1]])}
    expected = theirs(**{"input_ids": torch.tensor([(start.source or start).ids])} | inputs).logits[0, -len(ids) :]
    np.testing.assert_allclose(
        np.concatenate([*ours.logits_along(start, ids)]), expected.detach(), atol=1e-3 * expected.std().item()
    )


def test_shared_weights_are_stored_once(exported, tmp_path):
    theirs, _, bundle = exported("bart")
    Source(**writers.with_tokenizer(theirs)).checkpoint.save(tmp_path)
    for file in (bundle / "weights.bin", tmp_path / "model.safetensors"):
        assert file.stat().st_size < 1.05 * 4 * theirs.num_parameters()


def test_a_special_token_that_the_model_has_no_row_for_is_spelt_out():
    tokenizer = deepcopy(writers.tokenizer(True))
    theirs = writers.random_model("bart", vocab_size=len(tokenizer))
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    assert len(compress.predict(theirs, "bal <mask>", tokenizer=tokenizer, min_new_tokens=3, max_new_tokens=3).ids) == 3


def test_a_sliding_window_is_the_longest_that_a_model_reads():
    theirs = writers.random_model("mistral")
    answer = compress.predict(**writers.with_tokenizer(theirs), inputs="bal " * 500, max_new_tokens=2)
    assert answer.truncated
    assert compress.inspect(**writers.with_tokenizer(theirs)).max_length == theirs.config.sliding_window

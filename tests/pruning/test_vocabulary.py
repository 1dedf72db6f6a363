import numpy as np
import pytest
import tokenizers
import toys
import transformers
from tokenizers import models, pre_tokenizers, processors, trainers

import compress
from compress.data.samples import own_sentences
from compress.importers.conversion import convert
from compress.pruning.vocabulary import prune_vocabulary

FOREIGN, JARGON = "что это было", "xyzzyplugh"
CORPUS = [*own_sentences(), *[FOREIGN, JARGON, "the people said that they would"] * 30]
CORPUS += [f"{word}{end}" for word in (*FOREIGN.split(), JARGON) for end in ".,!?"]
SPECIAL = ["<pad>", "<unk>", "<mask>"]
KINDS = {
    "wordpiece": (
        models.WordPiece(unk_token="<unk>"),
        pre_tokenizers.BertPreTokenizer(),
        trainers.WordPieceTrainer,
        {},
    ),
    "unigram": (models.Unigram(), pre_tokenizers.Metaspace(), trainers.UnigramTrainer, {"unk_token": "<unk>"}),
    "bpe": (
        models.BPE(),
        pre_tokenizers.ByteLevel(),
        trainers.BpeTrainer,
        {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()},
    ),
}


def checkpoint_with(kind, head):
    model, splitter, trainer, options = KINDS[kind]
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(
        CORPUS, trainer(vocab_size=900, special_tokens=SPECIAL, show_progress=False, **options)
    )
    # These come last, so that their ids have to change.
    tokenizer.add_special_tokens(["<s>", "</s>"])
    start, end = ((token, tokenizer.token_to_id(token)) for token in ("<s>", "</s>"))
    template = processors.TemplateProcessing("<s> $A </s>", "<s> $A </s> $B </s>", [start, end])
    tokenizer.post_processor = processors.RobertaProcessing(end, start) if kind == "bpe" else template
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, mask_token="<mask>")
    return convert(toys.random_model(head=head, vocab_size=len(wrapped)), wrapped, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_kept_text_is_unchanged_and_other_text_is_spelt_out(kind):
    original = checkpoint_with(kind, "")
    pruned = prune_vocabulary(original, ["en"], [JARGON])
    before, after = (x.interface.encoder.tokenizer for x in (original, pruned))
    assert pruned.model.architecture.vocabulary == after.get_vocab_size() < before.get_vocab_size()
    kept = [JARGON, "the people said that they would"]
    np.testing.assert_array_equal(pruned.predictor()(kept), original.predictor()(kept))
    assert len(after.encode(FOREIGN)) > len(before.encode(FOREIGN))
    assert after.token_to_id("<unk>") not in after.encode(FOREIGN).ids
    assert (
        prune_vocabulary(original, ["en", "ru"], []).interface.encoder.tokenizer.encode("что").tokens
        == before.encode("что").tokens
    )


def test_a_mask_is_filled_from_the_tokens_that_stay():
    original = checkpoint_with("wordpiece", "MaskedLM")
    pruned = prune_vocabulary(original, ["en"], [])
    kept = pruned.interface.encoder.tokenizer.get_vocab()
    before, after = ([x["token_str"] for x in c.predictor()("the <mask> said", top_k=40)] for c in (original, pruned))
    assert after[:10] == [token for token in before if token in kept][:10]


def test_the_verbs_take_languages(cli, model, tmp_path):
    (tmp_path / "few.txt").write_text("good1 word2\nbad1 word3\n")
    pruned = compress.prune(model, tmp_path / "few.txt", languages="en", out=tmp_path / "pruned")
    assert pruned.model.vocabulary < 200
    assert pruned.comparison.agreement == 100
    outcome = cli("quantize", model, "--languages", "en,klingon", "--out", "out")
    assert (outcome.code, "unknown language 'klingon'" in outcome.err) == (2, True)


def test_run_keeps_every_token_where_unseen_text_would_miss_them(model, dev, tmp_path):
    narrow = [f"good{a} bad{b}" for a in range(8) for b in range(8)]
    result = compress.run(model, narrow, eval=dev, languages=["en"], set=["stages=[]"], out=tmp_path / "out")
    assert result.model.vocabulary == len(toys.VOCABULARY)

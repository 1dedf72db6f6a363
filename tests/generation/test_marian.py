import io
import json

import pytest
import sentencepiece
import transformers
import writers

from compress.importers.marian_tokenizer import from_marian

TEXTS = ["bal  dem fin", " Läp ﬁn\u00a0gor ", ">>de<< bal kus", "bal 今天 dem", "", "bal\tdem\n"]


@pytest.mark.filterwarnings("ignore:Recommended")
def test_the_converted_tokenizer_spells_as_marians_own(tmp_path):
    pieces = ["</s>", "<unk>", ">>de<<"]
    for name, lines in (
        ("source", writers.sentences(200, 0)),
        ("target", [x[::-1] for x in writers.sentences(200, 1)]),
    ):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=model, vocab_size=32, minloglevel=2
        )
        (tmp_path / f"{name}.spm").write_bytes(model.getvalue())
        pieces += sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).id_to_piece(list(range(3, 32)))
    (tmp_path / "vocab.json").write_text(json.dumps({x: n for n, x in enumerate(dict.fromkeys([*pieces, "<pad>"]))}))
    theirs = transformers.MarianTokenizer(
        *(str(tmp_path / name) for name in ("source.spm", "target.spm", "vocab.json"))
    )
    ours = from_marian(theirs, "marian")
    for text in TEXTS:
        assert ours.encode(text).ids == theirs(text).input_ids, text
    written = theirs(text_target="lab med nif").input_ids
    assert ours.decode(written) == theirs.decode(written, skip_special_tokens=True) == "lab med nif"

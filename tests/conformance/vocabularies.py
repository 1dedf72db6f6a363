"""Tiny tokenizers with the normalizers, splitting and templates of BERT, RoBERTa and XLM-R."""

import io
import json
import unicodedata
from collections import Counter

import sentencepiece
import tokenizers
import transformers
from conformance.inputs import TEXTS
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from compress.data.samples import own_sentences

SIZE = 700
"""None has more tokens, so that one graph serves each of them."""
# Some of the inputs' characters are left out, so that there are unknown tokens.
CORPUS = [
    *own_sentences(),
    *(text.translate(dict.fromkeys(map(ord, "👍欢ёЁ٣"))) for text in TEXTS[:-3] if text.strip()),
]


def wordpiece(lower_case):
    text = " ".join(CORPUS)
    text = unicodedata.normalize("NFD", text.lower()) if lower_case else text
    characters = sorted(character for character in set(text) if character.isprintable() and character != " ")
    words = [word for word, _ in Counter(text.split()).most_common() if word.isalpha()]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    pieces = list(dict.fromkeys([*pieces, "##ing", "##ed", *words]))[:SIZE]
    return transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}, do_lower_case=lower_case)


def byte_level():
    trained = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator(CORPUS, SIZE, min_frequency=1, show_progress=False, special_tokens=special)
    model = json.loads(trained.to_str())["model"]
    mask = tokenizers.AddedToken("<mask>", lstrip=True, special=True)
    return transformers.RobertaTokenizer(model["vocab"], list(map(tuple, model["merges"])), mask_token=mask)


def unigram():
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS * 3),
        model_writer=stored,
        vocab_size=SIZE - 2,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    model = ModelProto.FromString(stored.getvalue())
    pieces = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
    pieces += [(piece.piece, piece.score) for piece in model.pieces[3:]]
    pieces += [(f"▁spare{index}", -20.0) for index in range(SIZE - len(pieces))]
    charsmap = model.normalizer_spec.precompiled_charsmap
    return transformers.XLMRobertaTokenizer(pieces, _spm_precompiled_charsmap=charsmap)


def every_tokenizer():
    return {"wordpiece": wordpiece(True), "cased": wordpiece(False), "bpe": byte_level(), "unigram": unigram()}

"""Marian's tokenizer, which transformers has only in Python: SentencePiece's pieces under ids of Marian's own."""

from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from compress.errors import InputError

# Pieces of the target language alone are never chosen while the source's own can spell the text.
FOREIGN_SCORE = -1e4


def from_marian(tokenizer: Any, name: str) -> Tokenizer:
    from sentencepiece import sentencepiece_model_pb2

    if tokenizer.separate_vocabs:
        raise InputError(f"{name} has one vocabulary for each language, which is not supported.")
    proto = sentencepiece_model_pb2.ModelProto.FromString(Path(tokenizer.spm_files[0]).read_bytes())  # type: ignore[attr-defined]
    scores = {piece.piece: piece.score for piece in proto.pieces if piece.type == piece.NORMAL}
    pieces = tokenizer.convert_ids_to_tokens(range(tokenizer.vocab_size))
    backend = Tokenizer(models.Unigram([(x, scores.get(x, FOREIGN_SCORE)) for x in pieces], tokenizer.unk_token_id))
    characters = [normalizers.Precompiled(table) for table in [proto.normalizer_spec.precompiled_charsmap] if table]
    backend.normalizer = normalizers.Sequence(
        [*characters, normalizers.Replace(Regex(" {2,}"), " "), normalizers.Strip()]
    )
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    end = tokenizer.eos_token
    backend.post_processor = processors.TemplateProcessing(f"$A {end}", f"$A $B {end}", [(end, tokenizer.eos_token_id)])
    backend.add_special_tokens(tokenizer.all_special_tokens)
    backend.add_tokens([AddedToken(code, normalized=False) for code in tokenizer.supported_language_codes])
    return backend

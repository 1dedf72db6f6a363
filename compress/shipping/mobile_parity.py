"""Where the phone's tokenizer, which is not Hugging Face's, reads a text differently."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from compress.data.examples import Examples
from compress.errors import InputError
from compress.progress import log
from compress.shipping.mobile_tokenizers import OTHER_WAYS
from compress.tasks import task_of
from edge_runtime import Predictor
from edge_runtime.text import Text, TextEncoder

ASCII = [
    *("", " ", "a\tgood\t\tfilm\t", "one line\nand another\r\n\r\nand a third\n", "  Spaces   AROUND  "),
    *(string.ascii_letters, string.digits, string.punctuation, "it's 3.50, isn't it?! " * 225),
    *(f"well{mark}made {mark} film" for mark in string.punctuation),
]
KINDS = {
    "Western European accents": "Café crème, naïve, São Paulo, ÉCOLE, Größe, año",
    "other Latin accents": "Dvořák, Łódź, İstanbul, Việt Nam",
    "combining accents": "cafe\u0301 nai\u0308ve",
    "curly quotes and dashes": "“well” ‘made’ – it’s good — very…",
    "symbols": "5€ £3 20°C a×b ™ ½",
    "emoji": "good👍 film 😀 ❤\ufe0f",
    "Greek": "Καλημέρα ΚΟΣΜΕ",
    "Cyrillic": "Спасибо, всё работает",
    "Arabic": "مرحبا بالعالم، أهلا",
    "Devanagari": "हिन्दी भाषा",
    "Thai": "ภาษาไทยง่าย",
    "Chinese": "今天的天气很好，我们去公园。",
    "Japanese": "これはガイドブックです。",
    "Korean": "한국어 문장입니다",
    "unusual spaces": "no\u00a0break\u2009thin\u3000wide\u200bzero",
    "control characters": "a\x00b c\x07d e\x7ff",
}
SCORE_TOLERANCE, LEAST_COSINE = 0.01, 0.99


def compare_tokenizers(original: Predictor, phone: Predictor, data: Examples | None) -> list[str]:
    """Refuse if an answer changes on ASCII or on the data. Return the kinds of character that get other ids."""
    encoder = TextEncoder(original.encoder.tokenizer.to_str(), original.encoder.max_length)

    def differing(texts: Sequence[Text]) -> list[int]:
        rows = zip(encoder.encode(texts), phone.graph.encode(texts))  # type: ignore[attr-defined]
        return [index for index, (ours, theirs) in enumerate(rows) if ours.ids != theirs.ids]

    def changed(texts: Sequence[Text], indices: list[int]) -> list[int]:
        return [index for index in indices if not _answer_alike(original, phone, texts[index])]

    written_out = " ".join(token.content for token in encoder.tokenizer.get_added_tokens_decoder().values())
    samples = KINDS | {"special tokens written out": written_out}
    kinds = [list(samples)[index] for index in differing(list(samples.values()))]
    if rows := changed(ASCII, differing(ASCII)):
        raise InputError(f"The phone's tokenizer changes the answer to plain {ASCII[rows[0]][:40]!r}. {OTHER_WAYS}")
    if data is not None:
        texts = list(data.texts if original.labels else _each_text(data))
        misread = differing(texts)
        if rows := changed(texts, misread):
            raise InputError(
                f"The phone's tokenizer changes the answer to {len(rows):,} of the data's {len(texts):,} texts, "
                f"first to text {rows[0] + 1}. It differs on: {', '.join(kinds)}. {OTHER_WAYS}"
            )
        log.info(f"{len(misread):,} of the data's {len(texts):,} texts get other token ids, and none another answer")
    return kinds


def _each_text(data: Examples) -> list[str]:
    return [part for text in data.texts for part in ([text] if isinstance(text, str) else text)]


def _answer_alike(original: Any, phone: Any, text: Text) -> bool:
    kind = task_of(original).kind
    before, after = (model(text, threshold=0.5) if kind == "labels" else model(text) for model in (original, phone))
    if kind == "vector":
        return bool(before @ after >= LEAST_COSINE * np.linalg.norm(before) * np.linalg.norm(after))
    if kind == "value":
        return bool(abs(before["score"] - after["score"]) <= SCORE_TOLERANCE * max(1, abs(before["score"])))
    before, after = ([answer] if kind == "class" else answer for answer in (before, after))
    return _decisions(before) == _decisions(after)


def _decisions(answers: list[dict[str, Any]]) -> set[tuple[Any, ...]]:
    return {tuple(value for name, value in answer.items() if name not in ("score", "truncated")) for answer in answers}

"""Covering a text of any length with overlapping windows, and knowing where each token came from."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edge_runtime.text import Text, TextEncoder, Tokens

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, as a regular expression's ranges."""
_UNSPACED = re.compile(f"[{UNSPACED}]")

Span = tuple[int, int]


class Document(NamedTuple):
    """A text, or the second of a pair. The first of a pair is repeated in every window."""

    text: str
    offsets: list[Span]
    word_ids: list[int | None]
    windows: list[Tokens]
    covered: list[range]
    """The text's tokens that each window holds."""
    lead: int
    """How many tokens come before those in a window."""

    def words(self, by_spaces: bool = False) -> tuple[list[int], list[Span]]:
        """Return each word's first token, and its characters. In a script without spaces, a token is a word."""
        text, word_ids, unspaced = self.text, self.word_ids, _UNSPACED.search(self.text)
        firsts: list[int] = []
        spans: list[Span] = []
        for index, (start, end) in enumerate(self.offsets):
            while start < end and text[start].isspace():
                start += 1
            goes_on = bool(spans) and (start <= spans[-1][1] if by_spaces else word_ids[index] == word_ids[index - 1])
            if goes_on and unspaced and spans[-1][0] < start >= spans[-1][1]:
                goes_on = not _UNSPACED.search(text, start - 1, start + 1)
            if goes_on:
                spans[-1] = (spans[-1][0], end)
            else:
                firsts.append(index)
                spans.append((start, end))
        return firsts, spans


class WindowEncoder(TextEncoder):
    """Cuts nothing off. A long input becomes several rows of `max_length` tokens, which share `overlap` of them."""

    def __init__(self, tokenizer_json: str, max_length: int, overlap: int) -> None:
        super().__init__(tokenizer_json, max_length)
        self.overlap = overlap
        self.tokenizer.no_truncation()

    def encode(self, texts: Sequence[Text]) -> list[Tokens]:
        return [window for text in texts for window in self.document(text).windows]

    def document(self, text: Text) -> Document:
        parts = (text,) if isinstance(text, str) else text
        encoding = self.tokenizer.encode(*parts)
        ids, segments, sequences = encoding.ids, encoding.type_ids, encoding.sequence_ids
        count = sequences.count(len(parts) - 1)
        start = sequences.index(len(parts) - 1) if count else len(ids)
        stop = start + count
        lead, trail = list(range(start)), list(range(stop, len(ids)))
        # A question that would leave no room for its context loses its end.
        truncated = len(ids) > self.max_length and self.max_length - start - len(trail) <= self.overlap
        if truncated:
            lead = [at for at in lead if sequences[at] is None or at < self.max_length // 3]
        room = max(self.max_length - len(lead) - len(trail), 1)
        overlap = min(self.overlap, room - 1)
        covered = [range(at, min(at + room, count)) for at in range(0, max(count - overlap, 1), room - overlap)]
        if len(ids) <= self.max_length:
            windows, covered = [Tokens(ids, segments)], [range(count)]
        else:
            places = ([*lead, *(start + at for at in part), *trail] for part in covered)
            windows = [Tokens([ids[at] for at in row], [segments[at] for at in row], truncated) for row in places]
        offsets, word_ids = encoding.offsets[start:stop], encoding.word_ids[start:stop]
        return Document(parts[-1], offsets, word_ids, windows, covered, len(lead))

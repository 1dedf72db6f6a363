"""Text to token ids, and token ids to padded batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from edge_runtime.graph import Arrays

Text = str | tuple[str, str]


class Tokens(NamedTuple):
    ids: list[int]
    segments: list[int]
    truncated: bool = False
    focus: int | None = None
    """The one token that the answer is about, if there is such a token."""
    features: np.ndarray | None = None
    """An image's or a sound's. The ids then only say how many tokens the model makes of them."""


class TextEncoder:
    """Tokenizes texts or pairs, cutting them at `max_length` tokens as transformers does."""

    def __init__(self, tokenizer_json: str, max_length: int) -> None:
        self.tokenizer = Tokenizer.from_str(tokenizer_json)
        self.max_length = max_length
        self.tokenizer.no_padding()
        # A template that names a token which it lacks would otherwise fail only once it is used.
        self.tokenizer.encode("")
        self.tokenizer.enable_truncation(max_length)

    def encode(self, texts: Sequence[Text]) -> list[Tokens]:
        return [_tokens(self.tokenizer.encode(*((text,) if isinstance(text, str) else text))) for text in texts]


def _tokens(encoding: Encoding) -> Tokens:
    return Tokens(encoding.ids, encoding.type_ids, bool(encoding.overflowing))


def similar_lengths(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Group the rows' indices by length, so that each group holds at most `tokens` once padded, or one row."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > tokens:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def pad(rows: Sequence[Tokens]) -> Arrays:
    """Return a graph's inputs, each (rows, longest). Padding is masked, so its id does not matter."""
    ids, mask, segments = np.zeros((3, len(rows), max(len(row.ids) for row in rows)), dtype=np.int64)
    for index, row in enumerate(rows):
        length = len(row.ids)
        ids[index, :length] = row.ids
        mask[index, :length] = 1
        segments[index, :length] = row.segments
    if rows[0].features is not None:
        return {"features": np.array([row.features for row in rows]), "attention_mask": mask}
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": segments}
    return inputs if rows[0].focus is None else inputs | {"focus": np.array([[row.focus] for row in rows], np.int64)}

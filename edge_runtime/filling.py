"""Fill-mask: the likeliest tokens for each mask in a text."""

from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from edge_runtime.model import Predictor, Settings, as_texts, likeliest
from edge_runtime.text import Text, TextEncoder, Tokens
from edge_runtime.windows import WindowEncoder


class Filling(TypedDict):
    token_str: str
    token: int
    score: float
    sequence: str
    truncated: NotRequired[bool]


class MaskEncoder(WindowEncoder):
    """Gives a row for each mask, so that the graph scores the vocabulary at one token and not at all of them."""

    def __init__(self, tokenizer_json: str, max_length: int, mask: str) -> None:
        super().__init__(tokenizer_json, max_length, overlap=max_length // 4)
        self.mask_id = self.tokenizer.token_to_id(mask)

    def encode(self, texts: Sequence[Text]) -> list[Tokens]:
        return [row for text in texts for row in self.masks(text)]

    def masks(self, text: Text) -> list[Tokens]:
        """In a long text, each mask gets the window in which it is furthest from the edge."""
        document = self.document(text)
        rows: dict[int, tuple[int, Tokens]] = {}
        for window, held in zip(document.windows, document.covered):
            for at, token in enumerate(window.ids[document.lead : document.lead + len(held)]):
                margin = min(at, len(held) - 1 - at)
                if token == self.mask_id and margin > rows.get(held[at], (-1,))[0]:
                    cut = len(document.windows) > 1
                    rows[held[at]] = margin, Tokens(window.ids, window.segments, cut, document.lead + at)
        return [row for _, row in rows.values()]


class MaskFiller(Predictor):
    task = "fill-mask"
    encoder: MaskEncoder

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> TextEncoder:
        return MaskEncoder(tokenizer_json, max_length, settings["mask"])

    def __call__(self, text: str | Iterable[str], *, top_k: int = 5) -> Any:
        """Return a list of `Filling` for each text, or for a text with several masks one such list for each."""
        answers = []
        for index, item in enumerate(as_texts(text, parts=[1])):
            if not (rows := self.encoder.masks(item)):
                raise ValueError(f"Input {index} has no {self.settings['mask']} to fill.")
            masks = [self._fill(row, x, top_k, len(rows) == 1) for row, x in zip(rows, self.output("scores", rows))]
            answers.append(masks[0] if len(masks) == 1 else masks)
        return answers[0] if isinstance(text, str) else answers

    def _fill(self, row: Tokens, scores: np.ndarray, top_k: int, alone: bool) -> list[Filling]:
        decode, fillings = self.encoder.tokenizer.decode, []
        for token in likeliest(scores, top_k).tolist():
            sequence = decode([token if at == row.focus else old for at, old in enumerate(row.ids)], alone)
            filling = Filling(
                token_str=decode([token], False), token=token, score=float(scores[token]), sequence=sequence
            )
            fillings.append(filling | {"truncated": True} if row.truncated else filling)
        return fillings

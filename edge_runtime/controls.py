"""The settings of decoding, under transformers' names and with its meanings, and what they do to the logits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_runtime.chances import softmax
from edge_runtime.model import likeliest

# What transformers' pipelines allow a model that sets no length.
DEFAULT_NEW_TOKENS = 256
MOST_BEAMS = 64
NO_TOKEN = -1


@dataclass(frozen=True)
class Controls:
    max_new_tokens: int | None = None
    min_new_tokens: int | None = None
    max_length: int | None = None
    """Like `min_length`, it counts the prompt, or an encoder-decoder's start token."""
    min_length: int = 0
    num_beams: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    renormalize_logits: bool = False
    do_sample: bool = False
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    eos_token_id: Sequence[int] = ()
    forced_bos_token_id: Sequence[int] = ()
    forced_eos_token_id: Sequence[int] = ()
    suppress_tokens: Sequence[int] = ()
    begin_suppress_tokens: Sequence[int] = ()
    bad_words_ids: Sequence[Sequence[int]] = ()
    stop_strings: Sequence[str] = ()

    @classmethod
    def of(cls, own: Mapping[str, Any], given: Mapping[str, Any], vocabulary: int) -> Self:
        """Return the model's own settings, changed by those given."""
        known = {field.name: field.default for field in fields(cls)}
        if unknown := given.keys() - known.keys():
            raise TypeError(f"There is no decoding option '{min(unknown)}'. The options are {', '.join(known)}.")
        chosen = {**own, **{name: value for name, value in given.items() if value is not None}}
        if given.get("max_length") is not None and given.get("max_new_tokens") is None:
            chosen.pop("max_new_tokens", None)
        alone = [name for name, value in chosen.items() if known[name] == () and isinstance(value, str | Integral)]
        chosen.update({name: [chosen[name]] for name in alone})
        controls = cls(**chosen)
        controls._check(vocabulary)
        return controls

    def _check(self, vocabulary: int) -> None:
        lists = (self.eos_token_id, self.forced_bos_token_id, self.forced_eos_token_id, *self.bad_words_ids)
        tokens = [token for ids in (*lists, self.suppress_tokens, self.begin_suppress_tokens) for token in ids]
        rules = {
            "max_new_tokens must be at least 1": self.max_new_tokens is None or self.max_new_tokens >= 1,
            f"num_beams must be from 1 to {MOST_BEAMS}": 1 <= self.num_beams <= MOST_BEAMS,
            "temperature must be above 0. To decode greedily, turn sampling off": self.temperature > 0
            or not self.do_sample,
            "top_k, no_repeat_ngram_size and seed cannot be negative": min(
                self.top_k, self.no_repeat_ngram_size, self.seed or 0
            )
            >= 0,
            "top_p and min_p must be from 0 to 1": 0 <= self.top_p <= 1 and 0 <= self.min_p <= 1,
            "repetition_penalty must be above 0": self.repetition_penalty > 0,
            f"A token id must be from 0 to {vocabulary - 1}": all(0 <= token < vocabulary for token in tokens),
            "A stop string or a bad word cannot be empty": all([*self.stop_strings, *self.bad_words_ids]),
        }
        if broken := next((rule for rule, holds in rules.items() if not holds), None):
            raise ValueError(f"{broken}.")

    def most_new(self, prompt: int) -> int:
        by_length = self.max_length - prompt if self.max_length and self.max_length > prompt else None
        return self.max_new_tokens or by_length or DEFAULT_NEW_TOKENS

    def constrain(self, scores: np.ndarray, history: np.ndarray, step: int, last: list[bool]) -> None:
        """Penalise, ban and force tokens, in place.

        scores: (rows, vocabulary). history: (rows, tokens), padded on the left. last: for each row, if no step follows.
        """
        if self.repetition_penalty != 1:
            seen = np.nonzero(history != NO_TOKEN)[0], history[history != NO_TOKEN]
            scores[seen] *= np.where(scores[seen] < 0, self.repetition_penalty, 1 / self.repetition_penalty)
        if 0 < (size := self.no_repeat_ngram_size) <= history.shape[1]:
            grams = sliding_window_view(history, size, axis=1)
            repeats = (grams[:, :, :-1] == grams[:, -1:, 1:]).all(2) & (grams[:, :, 0] != NO_TOKEN)
            scores[np.nonzero(repeats)[0], grams[repeats][:, -1]] = -np.inf
        for *opening, token in self.bad_words_ids:
            if len(opening) <= history.shape[1] and (opening or token not in self.eos_token_id):
                scores[(history[:, history.shape[1] - len(opening) :] == opening).all(1), token] = -np.inf
        if self.min_new_tokens is not None:
            _ban(scores, step < self.min_new_tokens, self.eos_token_id)
        elif self.min_length:
            _ban(scores, (history != NO_TOKEN).sum(1) < self.min_length, self.eos_token_id)
        if self.forced_bos_token_id:
            _force(scores, (history != NO_TOKEN).sum(1) == 1, self.forced_bos_token_id)
        if self.forced_eos_token_id:
            _force(scores, np.array(last), self.forced_eos_token_id)
        _ban(scores, True, self.suppress_tokens)
        _ban(scores, step == bool(self.forced_bos_token_id), self.begin_suppress_tokens)

    def for_sampling(self, scores: np.ndarray, fewest: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the tokens that one row may sample, and their logits."""
        count = min(max(self.top_k, fewest), len(scores)) if self.top_k else len(scores)
        tokens = likeliest(scores, count) if self.top_k or self.top_p < 1 or self.min_p else np.arange(count)
        if self.top_p < 1 or self.min_p:
            chances = softmax(scores[tokens] / self.temperature)
            allowed = (chances.cumsum() - chances < self.top_p) & (chances >= self.min_p * chances[0])
            tokens = tokens[: max(allowed.sum(), fewest)]
        return tokens, scores[tokens] / self.temperature


def _ban(scores: np.ndarray, rows: np.ndarray | bool, tokens: Sequence[int]) -> None:
    if len(tokens):
        scores[:, list(tokens)] += np.where(rows, -np.inf, 0).reshape(-1, 1)


def _force(scores: np.ndarray, rows: np.ndarray, tokens: Sequence[int]) -> None:
    scores[rows] = -np.inf
    scores[np.ix_(rows, np.array(tokens))] = 0

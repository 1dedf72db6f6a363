"""Endless fresh text for the teacher to answer, made from the user's rows. It works on tokens, in any language."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from compress.data.examples import Examples
from compress.hardware import training_dtype
from compress.model.checkpoint import Checkpoint
from edge_runtime.text import Text, TextEncoder, Tokens

NO_LABEL = -100
NEIGHBOURS = 24
UNCHANGED = 0.1
SPLICED = 0.5
MOST_SWAPPED = 0.7
SCRAMBLED = 0.05
# A token this frequent is swapped half as often as a rare one, so that the grammar survives.
COMMON = 3e-4
# More rows than this add nothing that a budget of hours could use.
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Row:
    tokens: Tokens
    label: int = NO_LABEL


class Augmenter:
    def __init__(self, teacher: Checkpoint, examples: Examples) -> None:
        examples = examples.sample(MOST_ROWS)
        encoder = teacher.interface.encoder
        rows = (encoder.encode([text])[0] for text in examples.texts)
        self._rows = [np.array([row.ids, row.segments], dtype=np.int32) for row in rows]  # each (2, length)
        self._labels = examples.labels
        self._max_length = encoder.max_length
        words = teacher.model.embeddings.words.weight
        self._is_word = np.arange(len(words)) < encoder.tokenizer.get_vocab_size()
        special = [index for index, token in encoder.tokenizer.get_added_tokens_decoder().items() if token.special]
        self._is_word[special] = False
        corpus = np.concatenate([row[0] for row in self._rows])
        self._corpus = corpus[self._is_word[corpus]]
        frequency = np.bincount(self._corpus, minlength=len(words)) / max(len(self._corpus), 1)
        self._rarity = self._is_word / (1 + frequency / max(COMMON, 4 / max(len(self._corpus), 1)))
        self._neighbours = _nearest_words(words, np.unique(self._corpus), self._is_word)
        # Long rows are drawn more often: they hold more to learn, and short ones are often parts of them.
        weights = np.array([max(self._is_word[row[0]].sum(), 1) for row in self._rows]) ** 1.3
        self._cumulative = np.cumsum(weights / weights.sum())

    def rows(self, tokens: int, *seed: int) -> list[Row]:
        """Return rows of about this many tokens in all. The same seed gives the same rows."""
        random = np.random.default_rng(seed)
        rows = []
        while tokens > 0:
            rows.append(self._vary(random))
            tokens -= len(rows[-1].tokens.ids)
        return rows

    def _pick(self, random: np.random.Generator) -> int:
        return min(int(np.searchsorted(self._cumulative, random.random())), len(self._rows) - 1)

    def _vary(self, random: np.random.Generator) -> Row:
        index = self._pick(random)
        row = self._rows[index]
        if random.random() < UNCHANGED or len(self._corpus) == 0:
            return Row(Tokens(*row.tolist()), NO_LABEL if self._labels is None else int(self._labels[index]))
        if random.random() < SPLICED:
            row = self._splice(row, self._rows[self._pick(random)], random)
        return Row(self.perturb(Tokens(*row.tolist()), random))

    def _splice(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Join the start of one row to the end of another, within one segment, so that a pair stays a pair."""
        cuts = np.flatnonzero(self._is_word[first[0]])
        if len(cuts) == 0:
            return first
        cut = cuts[random.integers(len(cuts))]
        joins = np.flatnonzero(self._is_word[second[0]] & (second[1] == first[1, cut]))
        joins = joins[cut + 1 + second.shape[1] - joins <= self._max_length]
        return (
            np.hstack([first[:, : cut + 1], second[:, joins[random.integers(len(joins))] :]]) if len(joins) else first
        )

    def perturb(self, tokens: Tokens, random: np.random.Generator) -> Tokens:
        """Swap some words for similar ones, which brings in words that the data lacks, and a few for any word."""
        ids = np.array(tokens.ids)
        swap = random.random(len(ids)) < random.random() * MOST_SWAPPED * self._rarity[ids]
        nearness = (random.random(len(ids)) ** 2 * self._neighbours.shape[1]).astype(int)
        ids = np.where(swap, self._neighbours[ids, nearness], ids)
        scramble = (random.random(len(ids)) < SCRAMBLED) & self._is_word[ids] & (len(self._corpus) > 0)
        ids[scramble] = self._corpus[random.integers(max(len(self._corpus), 1), size=scramble.sum())]
        return Tokens(ids.tolist(), tokens.segments)


def as_text(tokens: Tokens, encoder: TextEncoder) -> Text:
    ids, segments = np.array(tokens.ids), np.array(tokens.segments)
    first, second = (encoder.tokenizer.decode(ids[segments == segment].tolist()) for segment in (0, 1))
    return (first, second) if second else first


def _nearest_words(table: torch.Tensor, seen: np.ndarray, is_word: np.ndarray) -> np.ndarray:
    """Return each seen token's nearest words in the teacher's table. Any other token is its own neighbour."""
    count = max(min(NEIGHBOURS, int(is_word.sum()) - 1), 1)
    neighbours = np.arange(len(table))[:, None].repeat(count, axis=1)
    words = np.flatnonzero(is_word)
    directions = functional.normalize(table - table.mean(0), dim=1).to(training_dtype("auto", table.device))
    candidates = directions[words]
    for start in range(0, len(seen) if len(words) > 1 else 0, 1024):
        part = seen[start : start + 1024]
        neighbours[part] = words[(directions[part] @ candidates.T).float().topk(count + 1).indices[:, 1:].numpy()]
    return neighbours

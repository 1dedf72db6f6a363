"""Endless fresh text for the teacher to answer, made from the user's rows. It works on tokens, in any language."""

import re
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from compress.data.examples import NO_LABEL, Examples
from compress.hardware import training_dtype
from compress.model.checkpoint import Checkpoint
from compress.model.recording import Batch, as_batch
from compress.tasks import task_of
from edge_runtime.cache import source_inputs
from edge_runtime.text import Text, TextEncoder, Tokens, pad, similar_lengths
from edge_runtime.windows import UNSPACED

NEIGHBOURS = 24
UNCHANGED = 0.1
MOST_SWAPPED = 0.7
# A token this frequent is swapped half as often as a rare one, so that the grammar survives.
COMMON = 3e-4
# More rows than this add nothing that a budget of hours could use.
MOST_ROWS = 500_000
LONGEST_OPENING, LONGEST_QUOTE, LONGEST_GAP = 3, 16, 4
# A word is tagged by its first token. What a model says of the others is mostly noise, which is hard to learn.
INNER_TOKEN_WEIGHT = 0.02

Random = np.random.Generator


@dataclass(frozen=True)
class Row:
    tokens: Tokens
    label: int = NO_LABEL
    source: Tokens | None = None
    counted: np.ndarray | None = None
    """For tagging, how much each token's answer matters."""

    @property
    def size(self) -> int:
        return len(self.tokens.ids) + (0 if self.source is None else len(self.source.ids))


class Varied(Protocol):
    """A source of fresh rows. The same seed gives the same ones."""

    def rows(self, tokens: int, *seed: int) -> list[Row]: ...
    def perturbed(self, text: Text, random: Random, keep_first: bool) -> Text: ...


def in_batches(rows: list[Row], tokens: int) -> list[list[Row]]:
    return [[rows[index] for index in group] for group in similar_lengths([row.size for row in rows], tokens)]


def batch_of(rows: list[Row]) -> Batch:
    sources = [row.source for row in rows if row.source is not None]
    batch = as_batch(pad([row.tokens for row in rows]) | (source_inputs(sources) if sources else {}))
    counted = [torch.from_numpy(row.counted) for row in rows if row.counted is not None]
    return batch | ({"counted": pad_sequence(counted, batch_first=True)} if counted else {})


class Augmenter:
    """Inside, a row is an array of (ids, segments)."""

    def __init__(self, teacher: Checkpoint, examples: Examples, encoder: TextEncoder | None = None) -> None:
        task, examples = task_of(teacher.interface), examples.sample(MOST_ROWS)
        self._encoder, self._variation = encoder or teacher.interface.encoder, task.variation
        tokenizer, words = self._encoder.tokenizer, teacher.model.embeddings.words.weight
        rows = (row for text in task.inputs(examples) for row in self._encoder.encode([text]))
        self._rows = [np.array([row.ids, row.segments], dtype=np.int32) for row in rows]
        self._labels = task.classes_to_learn(examples)
        self._mask_id = getattr(self._encoder, "mask_id", None)
        self._is_word = np.arange(len(words)) < tokenizer.get_vocab_size()
        self._is_word[[index for index, token in tokenizer.get_added_tokens_decoder().items() if token.special]] = False
        self._is_frame = np.isin(np.arange(len(words)), frame_ids(self._encoder))
        self._starts_word = _word_starts(tokenizer, len(words)) & self._is_word if task.kind == "tags" else None
        corpus = np.concatenate([row[0] for row in self._rows])
        self._corpus = corpus[self._is_word[corpus]]
        frequency = np.bincount(self._corpus, minlength=len(words)) / max(len(self._corpus), 1)
        self._rarity = self._is_word / (1 + frequency / max(COMMON, 4 / max(len(self._corpus), 1)))
        self._neighbours = _nearest_words(words, np.unique(self._corpus), self._is_word)
        # Long rows are drawn more often: they hold more to learn, and short ones are often parts of them.
        lengths = np.array([max(self._is_word[row[0]].sum(), 1) for row in self._rows])
        weights = lengths**self._variation.length_power
        if self._labels is not None:
            _, classes = np.unique(self._labels, return_inverse=True)
            weights = weights / np.sqrt(np.bincount(classes, weights)[classes])
        self._cumulative = np.cumsum(weights / weights.sum())

    def rows(self, tokens: int, *seed: int) -> list[Row]:
        """Return rows of about this many tokens in all. The same seed gives the same rows."""
        random = np.random.default_rng(seed)
        rows = []
        while tokens > 0:
            rows.append(self._vary(random))
            tokens -= max(rows[-1].size, 1)
        return rows

    def perturbed(self, text: Text, random: Random, keep_first: bool) -> Text:
        tokenizer, parts = self._encoder.tokenizer, [text] if isinstance(text, str) else list(text)
        ids = [np.array(tokenizer.encode(part, add_special_tokens=False).ids, dtype=int) for part in parts]
        swapped = np.split(self._swap(np.concatenate(ids), random), [len(ids[0])])
        first, second = (tokenizer.decode(part.tolist(), skip_special_tokens=False) for part in swapped)
        return first if isinstance(text, str) else (text[0] if keep_first else first, second)

    def _pick(self, random: Random) -> int:
        return min(int(np.searchsorted(self._cumulative, random.random())), len(self._rows) - 1)

    def _vary(self, random: Random) -> Row:
        index = self._pick(random)
        row, label = self._rows[index], NO_LABEL
        if random.random() < UNCHANGED or len(self._corpus) == 0:
            label = NO_LABEL if self._labels is None else int(self._labels[index])
        else:
            if random.random() < self._variation.spliced:
                row = self._splice(row, self._rows[self._pick(random)], random)
            if random.random() < self._variation.echoed:
                row = self._echo(row, random)
            row = np.stack([self._swap(row[0], random), row[1]])
        ids, segments = row.tolist()
        if self._starts_word is not None:
            is_first = self._starts_word[ids] | np.roll(self._is_frame[ids], 1) & self._is_word[ids]
            return Row(Tokens(ids, segments), counted=np.where(is_first, 1, INNER_TOKEN_WEIGHT).astype(np.float32))
        if self._mask_id is None:
            return Row(Tokens(ids, segments), label)
        focus = int(random.choice(np.flatnonzero(~self._is_frame[row[0]])))
        ids[focus] = self._mask_id
        return Row(Tokens(ids, segments, focus=focus))

    def _parts(self, row: np.ndarray) -> np.ndarray:
        """Number each word by the text of a pair that it is in. Other tokens are -1."""
        return np.where(self._is_word[row[0]], self._is_frame[row[0]].cumsum(), -1)

    def _splice(self, first: np.ndarray, second: np.ndarray, random: Random) -> np.ndarray:
        """Join the start of one row to the end of another, within one text, so that a pair stays a pair."""
        parts = self._parts(first)
        cuts = np.flatnonzero(parts >= 0)
        if len(cuts) == 0:
            return first
        cut = cuts[random.integers(len(cuts))]
        joins = np.flatnonzero(self._parts(second) == parts[cut])
        joins = joins[cut + 1 + second.shape[1] - joins <= self._encoder.max_length]
        return np.hstack([first[:, : cut + 1], second[:, random.choice(joins) :]]) if len(joins) else first

    def _echo(self, row: np.ndarray, random: Random) -> np.ndarray:
        """Keep the first text's opening and its last token. Between them quote the second text, leaving a gap."""
        parts = self._parts(row)
        asking, telling = (
            np.flatnonzero(parts == parts[parts >= 0].min(initial=len(parts))),
            np.flatnonzero(parts == parts.max()),
        )
        if len(asking) < 2 or asking[0] == telling[0]:
            return row
        quote = telling[random.integers(len(telling)) :][: random.integers(4, LONGEST_QUOTE + 1)]
        gap = (0, int(random.integers(len(quote))), len(quote))[random.integers(3)]
        quote = np.roll(
            np.delete(quote, slice(gap, gap + random.integers(1, LONGEST_GAP + 1))), -gap * random.integers(2)
        )
        quote = quote[random.random(len(quote)) > 0.15]
        opening = row[:, : asking[min(int(random.integers(1, LONGEST_OPENING + 1)), len(asking) - 1)]]
        quoted = np.stack([row[0, quote], np.full(len(quote), row[1, asking[0]])])
        echoed = np.hstack([opening, quoted, row[:, asking[-1] :]])
        return echoed if echoed.shape[1] <= self._encoder.max_length else row

    def _swap(self, ids: np.ndarray, random: Random) -> np.ndarray:
        """Swap some words for similar ones, which brings in words that the data lacks, and a few for any word.

        A word is swapped alike wherever it stands, so that what matched within the row still does.
        """
        words, places = np.unique(ids, return_inverse=True)
        swap = random.random(len(words)) < random.random() * MOST_SWAPPED * self._rarity[words]
        nearness = (random.random(len(words)) ** 2 * self._neighbours.shape[1]).astype(int)
        ids = np.where(swap, self._neighbours[words, nearness], words)[places]
        share = self._variation.scrambled * (len(self._corpus) > 0)
        scramble = (random.random(len(ids)) < share) & self._is_word[ids]
        ids[scramble] = self._corpus[random.integers(max(len(self._corpus), 1), size=scramble.sum())]
        return ids


def frame_ids(encoder: TextEncoder) -> list[int]:
    """Return the tokens that open, part and close a pair."""
    return encoder.tokenizer.encode("", "").ids


def _word_starts(tokenizer: Tokenizer, size: int) -> np.ndarray:
    """WordPiece marks the tokens that go on with a word, and other tokenizers those that follow a space."""
    prefix = getattr(tokenizer.model, "continuing_subword_prefix", None)
    starts = re.compile(f"(?!{re.escape(prefix)})" if prefix else "[▁Ġ]")
    unspaced = re.compile(f"[{UNSPACED}\ufffd]")
    tokens = (tokenizer.id_to_token(index) or "" for index in range(size))
    spelt = tokenizer.decode_batch([[index] for index in range(size)])
    return np.array([bool(starts.match(token) or unspaced.search(text)) for token, text in zip(tokens, spelt)])


def _nearest_words(table: torch.Tensor, seen: np.ndarray, is_word: np.ndarray) -> np.ndarray:
    """Return each seen token's nearest words in the teacher's table. Any other token is its own neighbour."""
    count = max(min(NEIGHBOURS, int(is_word.sum()) - 1), 1)
    neighbours = np.arange(len(table))[:, None].repeat(count, axis=1)
    words = np.flatnonzero(is_word)
    directions = functional.normalize(table - table.mean(0), dim=1).to(training_dtype("auto", table.device))
    candidates = directions[torch.from_numpy(words)]
    for start in range(0, len(seen) if len(words) > 1 else 0, 1024):
        part = seen[start : start + 1024]
        neighbours[part] = words[(directions[part] @ candidates.T).float().topk(count + 1).indices[:, 1:].numpy()]
    return neighbours

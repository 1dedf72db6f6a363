"""What a module makes of its ids before its first block: a table of words, scaled, plus a vector for each place."""

from bisect import bisect_left

import numpy as np
import torch
from torch import Tensor

from compress.importers.family import Weights
from compress.probing.calling import Calling
from compress.probing.misfit import RECOGNISED, Misfit, Reached, error_of
from compress.probing.watching import steps_in, watch, word_table

# Sinusoids have no end, and a table of thousands of them would outweigh a small model.
MOST_POSITIONS = 512
PROBE_LENGTH = 24
_LOWEST_ORDINARY_ID = 4


class Probes:
    """Random rows of ids that the module takes."""

    def __init__(self, calling: Calling) -> None:
        example, self._random = calling.example_ids, np.random.default_rng(0)
        self.table = word_table(watch(calling, example[:1]), example[:1])
        words = np.arange(len(self.table))
        self.suspects = np.unique([*words[:_LOWEST_ORDINARY_ID], words[-1], np.bincount(example[:, -1]).argmax()])
        """The ids that it may take for padding."""
        self._ordinary = np.setdiff1d(words, self.suspects if len(words) > 2 * len(self.suspects) else [0])
        longer = range(example.shape[1] + 1, MOST_POSITIONS + 1)
        fails = longer and not calling.takes(self._rows(1, MOST_POSITIONS))
        more = bisect_left(longer, True, key=lambda n: not calling.takes(self._rows(1, n))) if fails else len(longer)
        self.longest = example.shape[1] + more
        self.length = PROBE_LENGTH if calling.takes(self._rows(1, PROBE_LENGTH)) else self.longest

    def short(self, rows: int) -> np.ndarray:
        return self._rows(rows, self.length)

    def long(self) -> np.ndarray:
        return self._rows(1, self.longest)

    def _rows(self, rows: int, length: int) -> np.ndarray:
        return self._random.choice(self._ordinary, (rows, length))


def embedding_weights(calling: Calling, probes: Probes) -> Weights:
    """Two rows differ by their words alone, which gives the scale. The rest is the positions."""
    long, short = probes.long(), probes.short(1)
    (x, words), (other_x, other_words) = ((_embedded(calling, ids), probes.table[ids[0]]) for ids in (long, short))
    if x.shape != words.shape:
        raise Misfit(Reached.LAYERS, "its first block does not read one vector for each id, of the word table's width")
    change, word_change = x[: probes.length] - other_x, words[: probes.length] - other_words
    scale = float(f"{(change.double() * word_change).sum() / word_change.double().square().sum():.6g}")
    if error_of(scale * word_change, change) > RECOGNISED:
        raise Misfit(Reached.LAYERS, "its embeddings are not a sum of a word's vector and a position's")
    return {"embeddings.words.weight": scale * probes.table, "embeddings.positions.weight": x - scale * words}


def _embedded(calling: Calling, ids: np.ndarray) -> Tensor:
    first = next(steps_in(watch(calling, ids)), None)
    return torch.empty(0) if first is None else first.input

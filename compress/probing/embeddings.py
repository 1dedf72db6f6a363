"""What a module makes of its ids before its first block: a table of words, scaled, plus a vector for each place."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from compress.importers.family import Weights
from compress.probing.misfit import RECOGNISED, Misfit, Reached, error_of
from compress.probing.probes import Probes
from compress.probing.watching import steps_in, watch


def embedding_weights(probes: Probes, first_step: int) -> Weights:
    """Two rows differ by their words alone, which gives the scale. The rest is the positions."""

    def embedded(ids: np.ndarray) -> Tensor:
        first = next(islice(steps_in(watch(probes.calling, ids)), first_step, None), None)
        return torch.empty(0) if first is None else first.input

    (x, words), (other_x, other_words) = (
        (embedded(ids), probes.table[ids[0]]) for ids in (probes.long(), probes.short(1))
    )
    if x.shape != words.shape:
        raise Misfit(Reached.LAYERS, "its first block does not read one vector for each id, of the word table's width")
    change, word_change = x[: probes.length] - other_x, words[: probes.length] - other_words
    scale = float(f"{(change.double() * word_change).sum() / word_change.double().square().sum():.6g}")
    if error_of(scale * word_change, change) > RECOGNISED:
        raise Misfit(Reached.LAYERS, "its embeddings are not a sum of a word's vector and a position's")
    return {"embeddings.words.weight": scale * probes.table, "embeddings.positions.weight": x - scale * words}

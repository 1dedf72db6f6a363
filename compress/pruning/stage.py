"""The prune stage: from settings to a smaller model."""

from collections.abc import Sequence

import numpy as np

from compress.model.architecture import Architecture
from compress.model.building import copy, rebuild
from compress.model.recording import Batch
from compress.model.transformer import Transformer
from compress.pruning.allocation import allocate
from compress.pruning.latency_table import LatencyTable
from compress.pruning.sparsity import sparsify
from compress.pruning.statistics import measure
from compress.pruning.units import Ranking, keep_units, rank
from compress.pruning.width import choose_basis, narrow
from compress.settings import Prune


def prune(
    model: Transformer, batches: Sequence[Batch], settings: Prune, original: Architecture, table: LatencyTable | None
) -> Transformer:
    """Fractions and speed-ups are relative to `original`, so that a series of stages can approach one aim."""
    sparsity = settings.sparsity or model.architecture.sparsity
    width = min(settings.hidden or model.architecture.hidden, model.architecture.hidden)
    if any(aim is not None for aim in (settings.speedup, settings.heads, settings.ffn, settings.hidden)):
        statistics = measure(model, batches)
        rankings = [rank(block, entry) for block, entry in zip(model.blocks, statistics[1:])]
        rankings = _within_fractions(rankings, settings, model.architecture, original)
        if settings.speedup is not None:
            assert table is not None
            rankings = _within_time(
                rankings, table, model.architecture, width, table.model_ms(original) / settings.speedup
            )
        model = copy(model)
        for block, ranking, entry in zip(model.blocks, rankings, statistics[1:]):
            keep_units(block, ranking.best(ranking.kept[0]), entry)
        model = rebuild(model)
        if width < model.architecture.hidden:
            model = narrow(model, choose_basis(model, statistics, width), batches)
    # Refitting fills in zeros, so a sparse model is made sparse again.
    return model if sparsity is None else sparsify(model, batches, sparsity)


def _within_fractions(
    rankings: list[Ranking], settings: Prune, model: Architecture, original: Architecture
) -> list[Ranking]:
    rankings = list(rankings)
    for are_neurons, fraction in ((False, settings.heads), (True, settings.ffn)):
        places = [index for index, size in enumerate(model.blocks) if (size.field == "ffn") == are_neurons]
        total = sum(size.units for size in original.blocks if (size.field == "ffn") == are_neurons)
        if fraction is not None:
            of_kind = [rankings[index] for index in places]
            for index, ranking in zip(
                places, _fitted(of_kind, [r.kept for r in of_kind], round(total * (1 - fraction)))
            ):
                rankings[index] = ranking
    return rankings


def _within_time(
    rankings: list[Ranking], table: LatencyTable, model: Architecture, width: int, ms: float
) -> list[Ranking]:
    costs = [corners.at(width, r.kept) for corners, r in zip(table.blocks(model), rankings)]
    return _fitted(rankings, costs, ms - table.fixed_ms)


def _fitted(rankings: list[Ranking], costs: list[np.ndarray], budget: float) -> list[Ranking]:
    """Return the rankings without the sizes that the budget rules out."""
    picks = allocate(costs, [ranking.damage for ranking in rankings], budget)
    return [Ranking(r.order, r.kept[pick:], r.damage[pick:]) for r, pick in zip(rankings, picks)]

"""The prune stage: from settings to a smaller model."""

import math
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
from compress.pruning.tokens import merged_like, with_merging
from compress.pruning.units import Ranking, keep_units, rank
from compress.pruning.width import choose_basis, narrow
from compress.settings import Prune


def prune(
    model: Transformer, batches: Sequence[Batch], settings: Prune, original: Architecture, table: LatencyTable | None
) -> Transformer:
    """Fractions and speed-ups are relative to `original`, so that a series of stages can approach one aim."""
    sparsity = settings.sparsity or model.architecture.sparsity
    sizes = model.architecture if settings.merge is None else with_merging(model.architecture, settings.merge)
    width = min(settings.hidden or sizes.hidden, sizes.hidden)
    ms = table.model_ms(original) / settings.speedup if table and settings.speedup else math.inf
    model, is_too_slow = merged_like(model, None), table is not None and table.model_ms(sizes) > ms
    if is_too_slow or any(aim is not None for aim in (settings.heads, settings.ffn, settings.hidden)):
        statistics = measure(model, batches)
        rankings = [rank(block, entry) for block, entry in zip(model.blocks, statistics[1:])]
        rankings = _within_fractions(rankings, settings, sizes, original)
        if table and is_too_slow:
            rankings = _within_time(rankings, table, sizes, width, ms)
        model = copy(model)
        for block, ranking, entry in zip(model.blocks, rankings, statistics[1:]):
            keep_units(block, ranking.best(ranking.kept[0]), entry)
        model = rebuild(model)
        if width < sizes.hidden:
            model = narrow(model, choose_basis(model, statistics, width), batches)
    # Refitting fills in zeros, so a sparse model is made sparse again.
    return merged_like(model if sparsity is None else sparsify(model, batches, sparsity), sizes)


def _within_fractions(
    rankings: list[Ranking], settings: Prune, model: Architecture, original: Architecture
) -> list[Ranking]:
    rankings = list(rankings)
    for kind, fraction in (("heads", settings.heads), ("ffn", settings.ffn)):
        if fraction is not None:
            places = [index for index, size in enumerate(model.blocks) if size.field.endswith(kind)]
            of_kind, kept = [rankings[index] for index in places], round(original.units[kind] * (1 - fraction))
            for index, ranking in zip(places, _fitted(of_kind, [r.kept for r in of_kind], kept)):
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

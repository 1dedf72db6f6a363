"""The prune stage: from settings to a smaller model."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from compress.model.architecture import Architecture
from compress.model.blocks import FeedForward
from compress.model.building import copy, rebuild
from compress.model.recording import Batch
from compress.model.transformer import Transformer
from compress.pruning.allocation import allocate
from compress.pruning.heads import can_shrink_heads, shrink_heads
from compress.pruning.latency_table import LatencyTable
from compress.pruning.refitting import refitted
from compress.pruning.sparsity import sparsify
from compress.pruning.statistics import measure
from compress.pruning.tokens import can_merge, merged_like, with_merging
from compress.pruning.trials import Trial
from compress.pruning.units import Ranking, keep_units, rank
from compress.pruning.width import choose_basis, narrow
from compress.settings import Prune

# A speed-up tries heads of half the size too, unless they would be smaller than this.
SMALLEST_HALF = 32
# A trial is noisy, and halved heads are nearly always either a little better or far worse.
HALVING_LEEWAY = 1.1
# One batch in this many is kept from all fitting, to judge between ways to prune.
TRIAL_EVERY = 5


def prune(
    model: Transformer,
    batches: Sequence[Batch],
    settings: Prune,
    original: Architecture,
    table: LatencyTable | None,
    reference: Transformer | None = None,
) -> Transformer:
    """Fractions and speed-ups are relative to `original`, so that a series of stages can approach one aim.

    What is left is refitted to the model itself, or to a `reference` of its width that it was pruned from.
    """
    sparsity = settings.sparsity or model.architecture.sparsity
    sizes = model.architecture if settings.merge is None else with_merging(model.architecture, settings.merge)
    width = min(settings.hidden or sizes.hidden, sizes.hidden)
    ms = table.model_ms(original) / settings.speedup if table and settings.speedup else math.inf
    model, is_too_slow = merged_like(model, None), table is not None and table.model_ms(sizes) > ms

    def cut(head_size: int) -> Transformer:
        smaller, seen = shrink_heads(copy(model), statistics, head_size)
        rankings = [ranked.get(index) or rank(block, seen[index + 1]) for index, block in enumerate(smaller.blocks)]
        rankings = _within_fractions(rankings, settings, sizes, original)
        if table and is_too_slow:
            rankings = _within_time(rankings, table, sizes.model_copy(update={"head_size": head_size}), width, ms)
        for block, ranking, entry in zip(smaller.blocks, rankings, seen[1:]):
            keep_units(block, ranking.best(ranking.kept[0]), entry)
        return rebuild(smaller)

    if is_too_slow or any(x is not None for x in (settings.heads, settings.ffn, settings.hidden, settings.head_size)):
        fitted, held = (batches, batches) if sizes.is_causal else _split(batches)
        statistics, reference = measure(model, fitted), merged_like(reference or model, None)
        ranked = {n: rank(x, statistics[n + 1]) for n, x in enumerate(model.blocks) if isinstance(x, FeedForward)}
        trial = Trial(reference, held)
        cuts = map(cut, _head_sizes(settings, sizes, original, table if is_too_slow else None))
        model = reduce(partial(trial.better, leeway=HALVING_LEEWAY), cuts)
        if width < sizes.hidden:
            model = narrow(model, choose_basis(model, statistics, width), batches)
        elif not sizes.is_causal:
            weights = [entry.token_weights for entry in statistics[1:]]
            model = trial.better(model, refitted(model, reference, fitted, weights))
    # Refitting fills in zeros, so a sparse model is made sparse again.
    return merged_like(model if sparsity is None else sparsify(model, batches, sparsity), sizes)


def _split(batches: Sequence[Batch]) -> tuple[Sequence[Batch], Sequence[Batch]]:
    """Return those to fit on, and those for the trial. Too few to part serve for both."""
    if len(batches) < TRIAL_EVERY:
        return batches, batches
    held = range(TRIAL_EVERY // 2, len(batches), TRIAL_EVERY)
    return [batch for index, batch in enumerate(batches) if index not in held], [batches[index] for index in held]


def _head_sizes(settings: Prune, model: Architecture, original: Architecture, table: LatencyTable | None) -> list[int]:
    """An image's heads stay whole, since its tokens are merged by their keys."""
    if settings.head_size:
        return [min(settings.head_size, model.head_size)]
    half, is_priced = original.head_size // 2, table is not None and table.halved_head is not None
    can_halve = is_priced and can_shrink_heads(model) and not can_merge(model)
    return [model.head_size, half] if can_halve and SMALLEST_HALF <= half < model.head_size else [model.head_size]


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

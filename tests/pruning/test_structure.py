import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

import compress
from compress.model.building import copy, for_inference, rebuild, set_weights
from compress.model.checkpoint import load_checkpoint
from compress.pruning import stage
from compress.pruning.algebra import correction
from compress.pruning.allocation import allocate
from compress.pruning.heads import shrink_heads
from compress.pruning.latency_table import Corners, HalvedHead, LatencyTable
from compress.pruning.refitting import refitted
from compress.pruning.statistics import measure
from compress.pruning.units import keep_units, rank
from compress.pruning.width import choose_basis, narrow
from compress.settings import Prune

SAMPLE = [toys.random_batch(48, 24, seed) for seed in range(3)]
UNSEEN = toys.random_batch(64, 20, seed=9)


def error(model, original):
    expected = original(**UNSEEN)
    return ((model(**UNSEEN) - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(("index", "dead"), [(0, [1, 3]), (1, range(8, 72))])
def test_masked_units_rank_lowest_and_slicing_them_changes_nothing(checkpoint, index, dead):
    masked = copy(checkpoint.model)
    block = masked.blocks[index]
    for unit in dead:
        for tensor in (block.readers[-1].weight, block.readers[-1].bias):
            tensor[unit * block.unit_size : (unit + 1) * block.unit_size] = 0
        block.output.weight[:, unit * block.unit_size : (unit + 1) * block.unit_size] = 0
    sliced, statistics = copy(masked), measure(masked, SAMPLE)[index + 1]
    kept = rank(block, statistics).best(block.units - len(dead))
    assert set(kept.tolist()) == set(range(block.units)) - set(dead)
    keep_units(sliced.blocks[index], kept, statistics)
    assert error(rebuild(sliced), masked) < 1e-4


def test_refitting_lets_a_twin_stand_in(checkpoint):
    twinned = copy(checkpoint.model)
    block = twinned.blocks[1]
    block.expand.weight[64:], block.expand.bias[64:] = block.expand.weight[:64], block.expand.bias[:64]
    sliced, dropped = copy(twinned), copy(twinned)
    keep_units(sliced.blocks[1], torch.arange(64), measure(twinned, SAMPLE)[2])
    dropped.blocks[1].output.weight[:, 64:] = 0
    assert error(sliced, twinned) < error(dropped, twinned) / 5


def test_refitting_in_turn_restores_a_block_from_its_reference(checkpoint):
    original, damaged = checkpoint.model, copy(checkpoint.model)
    damaged.blocks[1].output.weight.zero_()
    weights = [entry.token_weights for entry in measure(original, SAMPLE)[1:]]
    assert error(refitted(damaged, original, SAMPLE, weights), original) < error(damaged, original) / 2


def test_a_refit_that_does_harm_is_not_kept(monkeypatch, checkpoint):
    model, ruined = checkpoint.model, copy(checkpoint.model)
    ruined.head.output.weight.neg_()
    monkeypatch.setattr(stage, "refitted", lambda *_: ruined)
    assert error(stage.prune(model, SAMPLE, Prune(ffn=0.2), model.architecture, None), model) < 0.2


@pytest.mark.parametrize("signal", [0, 1])
def test_a_correction_fits_a_signal_and_leaves_noise_alone(signal):
    random = torch.Generator().manual_seed(0)
    x, noise, truth = (torch.randn(shape, generator=random) for shape in ((600, 100), (600, 20), (20, 100)))
    weight, bias = correction(x, signal * x @ truth.T + noise + 3, torch.ones(600))
    assert (weight - signal * truth).square().mean() < (0.02 if signal else 2e-4)
    assert bias.mean().item() == pytest.approx(3, abs=0.1)


def of_half_rank(model):
    low_rank, random = copy(model), torch.Generator().manual_seed(0)
    for layer in low_rank.own_layers:
        for reader in (layer.attention.key, layer.attention.value):
            axes = torch.linalg.qr(torch.randn(4, 16, 8, generator=random)).Q
            onto = torch.block_diag(*axes @ axes.mT)
            set_weights(reader, onto @ reader.weight, onto @ reader.bias)
    return low_rank


def table_with(halved_head):
    heads = Corners(widths=(16, 64), units=(1, 4), ms=((2, 5), (3, 9)))
    neurons = heads.model_copy(update={"units": (32, 128)})
    blocks = {"attention": heads, "last_attention": heads, "feed_forward": neurons, "last_feed_forward": neurons}
    return LatencyTable(cpu="any", tokens=9, fixed_ms=1, halved_head=halved_head, **blocks)


def test_heads_lose_nothing_by_shrinking_to_their_rank(checkpoint):
    low_rank = of_half_rank(checkpoint.model)
    halved, _ = shrink_heads(copy(low_rank), measure(low_rank, SAMPLE), 8)
    assert halved.blocks[0].query.weight.shape == (32, 64)
    assert error(halved, low_rank) < 0.02


def test_a_halved_head_is_priced_between_half_and_whole(checkpoint):
    table = table_with(HalvedHead(size=16, share=0.6))
    whole, halved = (checkpoint.model.architecture.model_copy(update={"head_size": size}) for size in (16, 8))
    assert [table.blocks(x)[0].at(64, np.array(4)) for x in (whole, halved)] == pytest.approx([9, 1 + 0.6 * 8])
    assert table.model_ms(whole) == table_with(None).model_ms(halved)


@pytest.mark.parametrize(("share", "chosen"), [(0.5, 8), (1, 16)])
def test_a_speed_up_halves_heads_only_where_that_loses_less(monkeypatch, checkpoint, share, chosen):
    monkeypatch.setattr(stage, "SMALLEST_HALF", 8)
    model, sizes = of_half_rank(checkpoint.model) if share < 1 else checkpoint.model, checkpoint.model.architecture
    aim = Prune(speedup=1.2)
    pruned = stage.prune(model, SAMPLE, aim, sizes, table := table_with(HalvedHead(size=16, share=share)))
    assert pruned.architecture.head_size == chosen
    assert table.model_ms(pruned.architecture) <= table.model_ms(sizes) / aim.speedup


def test_a_given_head_size_is_obeyed_or_refused(cli, model, train):
    assert cli("prune", model, "--data", train, "--head-size", 12, "--out", "given").code == 0
    assert load_checkpoint(Path("given")).model.architecture.head_size == 12
    refused = cli("prune", model, "--data", train, "--head-size", 17, "--out", "larger")
    assert (refused.code, "more than the model's 16" in refused.err) == (2, True)


def test_narrowing_loses_less_than_a_random_basis_and_folds_into_the_word_table(checkpoint):
    wide = checkpoint.model
    chosen = narrow(wide, choose_basis(wide, measure(wide, SAMPLE), 32), SAMPLE)
    random_basis = torch.linalg.qr(torch.randn(64, 32, generator=torch.Generator().manual_seed(0))).Q
    assert error(chosen, wide) < error(narrow(wide, random_basis, SAMPLE), wide)
    assert for_inference(chosen).embeddings.words.weight.shape[1] == 32
    assert error(for_inference(chosen), chosen) < 1e-4


OPTIONS = st.lists(st.tuples(st.integers(1, 9), st.floats(0, 5)), max_size=3).map(
    lambda steps: (np.cumsum([0, *(s[0] for s in steps)])[::-1], np.cumsum([0.0, *(s[1] for s in steps)]))
)


@given(st.lists(OPTIONS, min_size=1, max_size=4), st.integers(0, 40))
def test_allocation_is_the_best_within_the_budget(blocks, budget):
    def totals(picks):
        return [sum(block[side][pick] for block, pick in zip(blocks, picks)) for side in (0, 1)]

    every = [totals(picks) for picks in itertools.product(*(range(len(costs)) for costs, _ in blocks))]
    cost, damage = totals(allocate(*zip(*blocks), budget))
    assert cost <= budget
    assert damage == pytest.approx(min(harm for price, harm in every if price <= budget))


@given(st.lists(st.floats(0.001, 1), min_size=4, max_size=4), st.integers(1, 100))
def test_no_timing_noise_makes_a_larger_block_cheaper(ms, width):
    costs = Corners(widths=(16, 64), units=(4, 128), ms=(ms[:2], ms[2:])).at(width, np.arange(129))
    assert costs[0] == 0 < costs[1]
    assert (np.diff(costs) >= 0).all()


def test_fractions_are_of_the_whole_model_and_shrink_the_file(model, train, dev, tmp_path):
    pruned = compress.prune(model, train, heads=0.5, ffn=0.75, eval=dev, out=tmp_path / "pruned")
    assert sum(layer["heads"] for layer in pruned.model.layers) == 6
    assert sum(layer["ffn"] for layer in pruned.model.layers) == 96
    assert pruned.model.parameters < compress.inspect(model).parameters - 50_000
    assert pruned.comparison.score > 90


def test_a_ruinous_setting_is_obeyed_and_its_loss_printed(cli, model, train):
    outcome = cli("prune", model, "--data", train, "--heads", 1, "--ffn", 0.99, "--out", "gutted")
    assert outcome.code == 0
    assert "a drop of 4" in outcome.out or "a drop of 5" in outcome.out
    assert cli("quantize", "gutted", "--out", "bundle").code == 0


def test_a_budget_prunes_in_steps_and_trains_between(cli, steady_clock, model, train):
    outcome = cli("prune", model, "--data", train, "--ffn", 0.75, "--budget", "1m", "--out", "pruned")
    assert outcome.code == 0
    assert "teacher is answering" in outcome.err
    assert outcome.err.count("Pruning: ffn") > 1
    assert sum(layer["ffn"] for layer in compress.inspect("pruned").layers) == 96

import itertools

import numpy as np
import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

import compress
from compress.model.building import copy, for_inference, rebuild
from compress.pruning.allocation import allocate
from compress.pruning.latency_table import Corners
from compress.pruning.statistics import measure
from compress.pruning.units import keep_units, rank
from compress.pruning.width import choose_basis, narrow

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
    refitted, dropped = copy(twinned), copy(twinned)
    keep_units(refitted.blocks[1], torch.arange(64), measure(twinned, SAMPLE)[2])
    dropped.blocks[1].output.weight[:, 64:] = 0
    assert error(refitted, twinned) < error(dropped, twinned) / 5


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

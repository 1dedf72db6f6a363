from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compress
from compress.measure.footprint import folder_bytes
from compress.recipe import Recipe, make_recipe
from compress.results import Candidate, Comparison, Verdict
from compress.search import goal


def candidate(ms, bound, size=1.0, failures=()):
    comparison = Comparison(metric="accuracy", examples=100, finite=True, agreement=99, estimated_drop=bound)
    verdict = Verdict(unseen_drop_bound=bound, failures=list(failures))
    return Candidate(name="", stages=1, comparison=comparison, verdict=verdict, table_ms=ms, size_mb=size, layers=[])


def test_a_limit_on_size_gives_a_bundle_that_just_fits(cli, steady_clock, model, train, dev):
    limit = 0.6 * folder_bytes(compress.quantize(model, out="int8").path) / 1e6
    outcome = cli("run", model, "--data", train, "--eval", dev, "--max-size", limit, "--budget", "30s", "--out", "out")
    assert outcome.code == 0, outcome.out
    assert 0.7 * limit < folder_bytes(Path("out/bundle")) / 1e6 <= limit
    assert compress.eval("out/bundle", dev).score > compress.eval(model, dev).score - 10
    assert f"{limit:g} MB" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("limit", "unit"), [("--max-size", "MB"), ("--max-latency", "ms")])
def test_a_limit_out_of_reach_is_exit_1(cli, model, train, limit, unit):
    outcome = cli("run", model, "--data", train, limit, 1e-4, "--out", "out")
    assert outcome.code == 1
    assert f" {unit}. The closest candidate" in outcome.out


def test_the_usual_limit_on_the_drop_gives_way_to_one_on_size():
    limits = [Recipe(**fields).drop_limit for fields in ({}, {"max_size": 5}, {"max_size": 5, "max_drop": 2})]
    assert limits == [1, float("inf"), 2]


def test_the_best_is_the_fastest_unless_it_has_to_fit():
    fast, accurate, large = candidate(1, 0.9), candidate(2, 0.5), candidate(3, 0.1, size=9, failures=["large"])
    assert goal.best([fast, accurate, large], Recipe()) is fast
    assert goal.best([fast, accurate, large], Recipe(max_size=2)) is accurate


def test_a_smaller_model_that_stayed_in_float_is_not_the_fastest():
    rounded, in_float = candidate(3, 0.1), candidate(2, 0.1)
    in_float.layers = [{"precision": "fp32"}]
    assert goal.best([rounded, in_float], Recipe()) is rounded


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=1))
def test_the_curve_holds_just_the_points_that_nothing_beats(points):
    unbeaten = {a for a in points if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in points)}
    found = goal.curve([candidate(*point) for point in points])
    assert [(c.table_ms, c.verdict.unseen_drop_bound) for c in found] == sorted(unbeaten)


def test_a_version_3_recipe_keeps_its_number_of_lessons():
    stages = [{"stage": "prune", "ffn": 0.5}, {"stage": "distill", "steps": 9}, {"stage": "distill", "steps": 5}]
    recipe = make_recipe({"format_version": 3, "lessons": 7, "stages": stages})
    assert [stage.lessons for stage in recipe.stages[1:]] == [7, 0]

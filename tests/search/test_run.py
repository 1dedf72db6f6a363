import itertools
import json
from pathlib import Path

import pytest
import torch
import toys
import transformers
import yaml
from safetensors.torch import load_file

import compress
import edge_runtime
from compress import recipe
from compress.data.samples import own_sentences
from compress.folders import Output
from compress.results import Verdict
from compress.search import descent, job, rounds
from compress.search.judging import Judge
from compress.settings import Prune

# Real timings of a tiny model are mostly noise, which would send each search a different way.
HEADS = {"widths": [16, 64], "units": [1, 4], "ms": [[0.1, 0.4], [0.4, 1.6]]}
NEURONS = HEADS | {"units": [32, 128]}
BLOCKS = {"attention": HEADS, "last_attention": HEADS, "feed_forward": NEURONS, "last_feed_forward": NEURONS}
FIXED_TABLE = "latency_table=" + json.dumps({"cpu": "any", "tokens": 9, "fixed_ms": 0.1} | BLOCKS)


def overrule(monkeypatch, verdict_on):
    """The judge does its work, and then each candidate gets `verdict_on(candidate)` instead."""
    assess = Judge.assess

    def overruled(*arguments):
        candidate = assess(*arguments)
        candidate.verdict = verdict_on(candidate)
        return candidate

    monkeypatch.setattr(Judge, "assess", overruled)


def dictate(monkeypatch, verdict_on):
    """For tests of the search's choices alone. Exporting is half of their time, so one bundle stands in for all."""
    monkeypatch.setattr(rounds, "bundle_student", lambda job, _: job.quantized_teacher)
    overrule(monkeypatch, verdict_on)


def losing(bound):
    return Verdict(unseen_drop_bound=bound, failures=[] if bound < 1 else ["no"])


def speedup(candidate):
    return float(candidate.name.partition("x")[0])


def test_a_search_finds_a_faster_bundle_and_its_recipe_repeats_it(cli, steady_clock, monkeypatch, model, train, dev):
    def never_perfect(candidate):
        """On some CPUs every candidate is, and then the curve is only the fastest."""
        candidate.verdict.unseen_drop_bound += candidate.stages / 1000
        return candidate.verdict

    overrule(monkeypatch, never_perfect)
    goal = ["--max-drop", 10, "--budget", "50s", "--set", FIXED_TABLE]
    outcome = cli("run", model, "--data", train, "--eval", dev, *goal, "--out", "out")
    assert outcome.code == 0, outcome.err
    assert "The goal was met" in outcome.out
    assert " left] " in outcome.err
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert {path.name for path in Path("out").iterdir()} - {"curve"} == {
        "bundle",
        "checkpoint",
        "report.json",
        "report.html",
        "recipe.yaml",
    }
    report = json.loads(Path("out/report.json").read_text())
    assert report["chosen"]["table_ms"] < report["candidates"][0]["table_ms"]
    assert report["chosen"]["comparison"]["score"] == compress.eval("out/bundle", dev).score
    assert edge_runtime.load("out/bundle")("good1 good2 word3")["label"] == "positive"

    assert report["elsewhere"]["examples"] == len(own_sentences())

    kept = [c for c in report["candidates"] if c["checkpoint"]]
    assert len(kept) > 1
    assert {f"out/{c['checkpoint']}" for c in kept} == {"out/checkpoint", *map(str, Path().glob("out/curve/*"))}
    other = next(c for c in kept if c["checkpoint"] != "checkpoint")
    assert compress.eval(f"out/{other['checkpoint']}", dev).score == pytest.approx(other["comparison"]["score"], abs=3)
    Output("out", overwrite=True)

    assert "budget" not in yaml.safe_load(Path("out/recipe.yaml").read_text())
    assert cli("run", "out/recipe.yaml", "--out", "again").code == 0
    first, second = (load_file(f"{run}/checkpoint/model.safetensors") for run in ("out", "again"))
    torch.testing.assert_close(second, first, atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(("untrained_bound", "reachable"), [(0.1, 2.6), (9, 1.5)])
def test_a_search_that_overreaches_goes_back_to_a_size_that_can_pass(
    steady_clock, monkeypatch, model, train, tmp_path, untrained_bound, reachable
):
    def only_a_trained_and_slower_model_passes(candidate):
        if candidate.name == "INT8":
            return candidate.verdict
        if "after 0 steps" in candidate.name:
            return Verdict(unseen_drop_bound=untrained_bound, failures=["no"])
        return losing(0.99 if speedup(candidate) < reachable else 5)

    dictate(monkeypatch, only_a_trained_and_slower_model_passes)
    result = compress.run(model, train, budget="70s", set=[FIXED_TABLE], out=tmp_path / "out")
    assert result.passed
    assert any(candidate.abandoned for candidate in result.candidates)
    assert (result.stages[0]["stage"], result.stages[-1]["stage"]) == ("prune", "distill")


@pytest.mark.slow
def test_a_cut_that_was_too_deep_is_halved(steady_clock, monkeypatch, model, train, tmp_path):
    dictate(monkeypatch, lambda candidate: losing(0.3 if candidate.name == "INT8" or speedup(candidate) < 2.8 else 5))
    monkeypatch.setattr(descent, "TIGHT_WIDTH", 0)
    result = compress.run(model, train, budget="50s", max_drop=1, set=[FIXED_TABLE], out=tmp_path / "out")
    too_deep = next(candidate for candidate in result.candidates if candidate.abandoned)
    assert too_deep.table_ms < result.chosen.table_ms < result.candidates[1].table_ms
    assert [stage.get("hidden") for stage in result.stages if stage["stage"] == "prune"][:2] == [None, None]


@pytest.mark.slow
def test_a_size_that_was_given_up_is_not_tried_again(steady_clock, monkeypatch, model, train, tmp_path):
    dictate(monkeypatch, lambda candidate: losing(0.01 if candidate.name == "INT8" or speedup(candidate) < 1.7 else 4))
    result = compress.run(model, train, budget="60s", set=[FIXED_TABLE], out=tmp_path / "out")
    probe, *later = sorted((c for c in result.candidates if c.stages), key=lambda c: "2.0x after 0 steps" not in c.name)
    assert probe.abandoned
    assert len({candidate.table_ms for candidate in later}) > 1
    assert min(candidate.table_ms for candidate in later) > probe.table_ms


def stage_after_the_probe(monkeypatch, model, train, out, bound, products_per_second):
    """Every candidate passes, each a little better than the last, so that the search's last one is chosen."""
    bounds = (bound * 0.999**n for n in itertools.count())
    dictate(monkeypatch, lambda _: losing(next(bounds)))
    monkeypatch.setattr(job, "products_per_second", lambda *_: products_per_second)
    return compress.run(model, train, budget="20s", set=[FIXED_TABLE], out=out).stages[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("products_per_second", "bound", "narrows"), [(1e15, 0.5, True), (1, 0.5, False), (1, 0.01, True)]
)
def test_the_width_is_cut_only_if_training_can_mend_it_or_there_is_much_to_spare(
    steady_clock, monkeypatch, model, train, tmp_path, products_per_second, bound, narrows
):
    monkeypatch.setattr(descent, "TIGHT_WIDTH", 0)
    stage = stage_after_the_probe(monkeypatch, model, train, tmp_path / "out", bound, products_per_second)
    assert (stage["stage"], "hidden" in stage) == ("prune", narrows)


@pytest.mark.slow
@pytest.mark.parametrize(("products_per_second", "after_the_probe"), [(1e15, "prune"), (1, "distill")])
def test_a_slow_machine_does_not_count_on_training_to_rescue_a_deeper_cut(
    steady_clock, monkeypatch, model, train, tmp_path, products_per_second, after_the_probe
):
    stage = stage_after_the_probe(monkeypatch, model, train, tmp_path / "out", 0.95, products_per_second)
    assert stage["stage"] == after_the_probe


@pytest.mark.slow
@pytest.mark.parametrize(("bound", "goes_back"), [(1.25, False), (2.4, True)])
def test_a_slow_machine_trains_a_probe_that_nearly_passes(
    steady_clock, monkeypatch, model, train, tmp_path, bound, goes_back
):
    dictate(monkeypatch, lambda candidate: losing(bound if "after 0 steps" in candidate.name else 0.9))
    monkeypatch.setattr(job, "products_per_second", lambda *_: 1)
    result = compress.run(model, train, budget="30s", set=[FIXED_TABLE], out=tmp_path / "out")
    probe = next(candidate for candidate in result.candidates if "after 0 steps" in candidate.name)
    assert probe.abandoned == goes_back


@pytest.mark.slow
@pytest.mark.parametrize(("usual_tokens", "prunes"), [(10, True), (1e9, False)])
def test_judging_that_is_long_only_for_its_many_rows_does_not_stop_pruning(
    steady_clock, monkeypatch, model, train, tmp_path, usual_tokens, prunes
):
    monkeypatch.setattr(descent, "PRUNING_PER_JUDGING", 100)
    monkeypatch.setattr(descent, "USUAL_JUDGED_TOKENS", usual_tokens)
    result = compress.run(model, train, budget="15s", set=[FIXED_TABLE], out=tmp_path / "out")
    assert (len(result.candidates) > 1) == prunes


@pytest.mark.slow
def test_a_probe_that_only_just_fits_measures_on_less_text(steady_clock, monkeypatch, model, train, tmp_path):
    dictate(monkeypatch, lambda _: losing(0.95))
    monkeypatch.setattr(descent, "_likely_probe_seconds", lambda job: 0.5 * job.clock.left)
    result = compress.run(model, train, budget="25s", set=[FIXED_TABLE], out=tmp_path / "out")
    assert descent.LEAST_PROBE_SHARE <= result.stages[0]["tokens"] / Prune(speedup=2).tokens < 1


def test_a_missed_goal_is_exit_1_with_the_closest_candidate(cli, model, train):
    fields = {"model": str(model), "data": str(train), "stages": [{"stage": "prune", "heads": 1, "tokens": 500}]}
    Path("gut.yaml").write_text(yaml.safe_dump(fields))
    outcome = cli("run", "gut.yaml", "--out", "out")
    assert outcome.code == 1
    assert "set aside from --data" in outcome.out
    assert "estimated" in outcome.out
    assert Path("out/closest/model.onnx").exists()
    assert not Path("out/bundle").exists()


def test_a_live_model_is_left_unchanged_and_its_labels_stay_text(model, tmp_path):
    live = transformers.AutoModelForSequenceClassification.from_pretrained(model, id2label={0: "<script>", 1: "[b]"})
    before = {name: weight.clone() for name, weight in live.state_dict().items()}
    texts = [row["text"] for row in toys.rows(200, 4)]
    stages = "stages=[{stage: prune, ffn: 0.5, tokens: 500}, {stage: distill, steps: 2}]"
    result = compress.run(live, texts, tokenizer=toys.tokenizer(), set=[stages], max_drop=50, out=tmp_path / "out")
    torch.testing.assert_close(live.state_dict(), before, atol=0, rtol=0)
    assert all(weight.requires_grad for weight in live.parameters())
    assert compress.predict(result, "good1 good2")["label"] == "[b]"
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert texts[0] not in page + (tmp_path / "out/report.json").read_text()


@pytest.mark.parametrize("name", recipe.shipped_recipes())
def test_every_shipped_recipe_runs(cli, model, name):
    assert name in cli("recipes").out
    assert cli("recipes", name, "--out", "copy").code == 0
    stages = yaml.safe_load(Path(f"copy/{name}.yaml").read_text()).get("stages")
    shorter = [f"--set=stages.{n}.steps=3" for n, stage in enumerate(stages or []) if "steps" in stage]
    flags = [*shorter, "--set", f"model={model}", "--max-drop", 100, *([] if stages else ["--budget", "5s"])]
    outcome = cli("run", f"copy/{name}.yaml", *flags, "--json", "--out", "out")
    report = json.loads(outcome.out)
    assert outcome.code == (not report["passed"])
    assert [stage["stage"] for stage in report["stages"]] == [stage["stage"] for stage in (stages or [])[:-1]]
    assert edge_runtime.load(report["path"])("fine")["label"] in toys.LABELS


def test_the_shipped_schema_is_current():
    assert (recipe.shipped_recipes()["int8"].parent / "recipe.schema.json").read_text() == recipe.schema()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("modle: x", "unknown key 'modle'. Did you mean 'model'?"),
        ("stages: [{stage: prune, speedupp: 2}]", "Did you mean 'speedup'?"),
        ("stages: [{stage: distil}]", "Did you mean 'distill'?"),
        ("stages: [{stage: quantize}, {stage: prune, ffn: 0.5}]", "must be the last"),
        ("model: x\n\tdata: y", "line 2"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("format_version: 99", "Upgrade"),
        ("- a list", "not a recipe"),
    ],
)
def test_a_faulty_recipe_is_explained(cli, content, message):
    Path("r.yaml").write_text(content)
    outcome = cli("run", "r.yaml", "--out", "out")
    assert outcome.code == 2
    assert message in outcome.err

import json
import subprocess
import sys
from pathlib import Path

import pytest
import toys
import transformers

from compress.folders import Output


def imported_by(*arguments):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from compress.cli import main; main()"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())


def test_help_imports_nothing_heavy_and_a_bundle_is_scored_without_torch(bundle, dev):
    assert not {"numpy", "pydantic", "torch"} & imported_by("--help")
    assert not {"torch", "transformers"} & imported_by("eval", bundle, "--data", dev)


def test_predicting_loads_no_library_that_only_scores(bundle):
    assert not {"scipy.optimize", "scipy.stats", "sklearn"} & imported_by("predict", bundle, "good1")


def test_opening_a_model_prints_nothing_of_other_libraries(model):
    done = subprocess.run([sys.executable, "-m", "compress", "inspect", model], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_eval_predict_inspect_and_bench(cli, bundle, float_bundle, dev):
    scored = json.loads(cli("eval", bundle, "--data", dev, "--json").out)
    assert (scored["metric"], scored["examples"]) == ("accuracy", 200)
    assert scored["score"] > 95
    answers = cli("predict", bundle, "good1 good2", "bad1 bad2").out
    assert [line.split()[0] for line in answers.splitlines()] == ["positive", "negative"]
    assert "int8-dynamic" in cli("inspect", bundle).out
    timed = json.loads(cli("bench", bundle, float_bundle, "--data", dev, "--rows", 8, "--json").out)
    assert [model["precision"] for model in timed["models"]] == ["int8-dynamic", "fp32"]
    assert all(0 < model["p50_ms"] <= model["p95_ms"] and model["load_seconds"] > 0 for model in timed["models"])


@pytest.fixture(scope="module")
def bad(shared, model, train, dev, bundle):
    folder = shared / "bad"
    toys.save(toys.random_model().bert, folder / "headless")
    toys.save(toys.random_model(labels=["score"]), folder / "regression")
    toys.random_model().save_pretrained(folder / "untokenized")
    transformers.MambaConfig().save_pretrained(folder / "mamba")
    (folder / "empty.tsv").touch()
    (folder / "neutral.tsv").write_text("text\tlabel\nso so\tneutral\n")
    toys.write_tsv(folder / "few.tsv", toys.rows(30, 0))
    return {"bad": folder, "model": model, "train": train, "dev": dev, "bundle": bundle}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run {bad}/missing --data {train}", "no model at"),
        ("run {bad} --data {train}", "no config.json"),
        ("run {bad}/mamba --data {train}", "supported families are albert, bart"),
        ("run {bad}/headless --data {train}", "model that was fine-tuned to classify"),
        ("run {bad}/headless --data {train} --task text-classification", "no trained head for text-classification"),
        ("run {model} --data {train} --task zero-shot-classification", "Give an NLI model"),
        ("quantize {bundle} --task embeddings", "was made for text-classification"),
        ("run {bad}/regression --data {train}", "two texts"),
        ("run {bad}/untokenized --data {train}", "tokenizer"),
        ("run {model} --data {bad}/missing.tsv", "no file"),
        ("run {model} --data {bad}/empty.tsv", "no rows"),
        ("run {model} --data {bad}/neutral.tsv", "line 2: the model has no label 'neutral'"),
        ("run {model} --data {bad}/few.tsv", "at least 120"),
        ("run {model} --data {dev} --eval {dev}", "not in --eval"),
        ("run {model} --data {train} --budget soon", "like 90s"),
        ("run {model} --data {train} --max-drop nan", "max_drop"),
        ("run {model}", "--data"),
        ("prune {model} --data {train}", "say what to prune"),
        ("prune {model} --data {train} --heads 50", "heads"),
        ("prune {model} --data {train} --hidden 999", "more than the model's 64"),
        ("prune {bundle} --data {train} --ffn 0.5", "already exported"),
        ("distill {model} --data {train} --student layer=2", "Did you mean 'layers'"),
        ("distill {model} --data {train} --student layers=9", "more than the teacher's 3"),
        ("quantize {model} --method static", "needs --data"),
        ("quantize {bundle}", "already int8"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(cli, bad, command, message):
    outcome = cli(*(word.format(**bad) for word in command.split()), "--out", "new/out")
    assert (outcome.code, outcome.out, outcome.err.count("Error:")) == (2, "", 1)
    assert message in outcome.err.splitlines()[-1]
    assert not list(Path().iterdir())


def test_only_our_own_folders_are_overwritten_and_only_when_asked(cli, float_bundle):
    Path("theirs").mkdir()
    Path("theirs/manifest.json").write_text("{}")
    assert cli("export", float_bundle, "--out", "theirs", "--overwrite").code == 2
    assert Path("theirs/manifest.json").read_text() == "{}"
    assert cli("export", float_bundle, "--out", "ours").code == 0
    assert "--overwrite" in cli("quantize", float_bundle, "--out", "ours").err
    assert cli("quantize", "ours", "--out", "ours", "--overwrite").code == 0
    assert sorted(path.name for path in Path().iterdir()) == ["ours", "theirs"]
    Path("ours/notes.txt").touch()
    assert "notes.txt" in cli("export", float_bundle, "--out", "ours", "--overwrite").err


def test_a_second_writer_is_turned_away(cli, float_bundle):
    with Output("out", overwrite=False).writing():
        assert "Another compress" in cli("export", float_bundle, "--out", "out").err

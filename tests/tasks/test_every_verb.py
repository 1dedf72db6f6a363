"""Each task, through each verb."""

import json

import numpy as np
import pytest
import toys

import compress
from compress.sources import Source
from compress.tasks import task_of

STAGES = """stages=[
    {stage: prune, ffn: 0.25, hidden: 56, tokens: 1500}, {stage: distill, steps: 2}, {stage: quantize, method: mixed}
]"""


@pytest.fixture(scope="module", params=toys.HEADS)
def case(request, tmp_path_factory):
    task, folder = request.param, tmp_path_factory.mktemp("task")
    model = toys.save(toys.random_model(num_hidden_layers=1, **toys.HEADS[task]), folder / "model")
    for name, seed in (("train", 1), ("dev", 5)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, toys.task_rows(task, 130, seed))))
    # An NLI model is a classifier until it is told otherwise. Every other task comes from the model.
    return task, model, folder, ["--task", task] if task == "zero-shot-classification" else []


def test_run_gives_a_bundle_that_every_verb_takes(cli, case):
    task, model, folder, flags = case
    judging = ["--eval", folder / "dev.jsonl"] if len(task) % 2 else []
    outcome = cli(
        "run",
        model,
        *flags,
        "--data",
        folder / "train.jsonl",
        *judging,
        "--set",
        STAGES,
        "--max-drop",
        200,
        "--out",
        "out",
        "--json",
    )
    report = json.loads(outcome.out or "null")
    assert report, outcome.err
    bundle, comparison = report["path"], report["chosen"]["comparison"]
    assert (report["model"]["task"], report["model"]["hidden"]) == (task, 56)
    scored = compress.eval(bundle, folder / "dev.jsonl")
    assert (scored.metric, scored.examples) == (comparison["metric"], 130)
    assert comparison["score"] == (pytest.approx(scored.score) if judging else None)
    assert compress.bench(bundle, data=folder / "dev.jsonl", rows=4).models[0].p50_ms > 0
    inputs = {"fill-mask": ["good1 [MASK]"], "zero-shot-classification": ["good1", "--labels", "a, b"]}
    for form in ([], ["--json"]):
        answered = cli("predict", bundle, *inputs.get(task, ["good1 word2", "bad2 word4"]), *form)
        assert (answered.code, bool(answered.out)) == (0, True), answered.err


def test_exports_compute_what_the_model_does(case, tmp_path):
    name, model, _, _ = case
    source = Source(model, task=name)
    task = task_of(source.interface)
    examples = task.own_examples()
    expected = task.observe(source.predictor(), examples)
    formats = ["torchscript", *(["optimum"] if name not in ("embeddings", "fill-mask") else ["onnx"])]
    for form in formats:
        written = compress.export(model, task=name, format=form, out=tmp_path / form)
        found = task.observe(Source(written, task=name if "zero" in name else None).predictor(), examples)
        key = "vectors" if name == "embeddings" else "logits"
        np.testing.assert_allclose(found[key], expected[key], atol=1e-3)


def test_distilling_brings_a_damaged_model_closer(case, tmp_path):
    task, model, folder, _ = case
    data, settings = folder / "train.jsonl", {"task": task, "batch_tokens": 256}
    damaged = compress.prune(model, data, heads=0.75, ffn=0.9, out=tmp_path / "damaged", **settings)
    taught = compress.distill(
        model, data, student=damaged, steps=80, hidden_weight=0, learning_rate=3e-4, out=tmp_path / "taught", **settings
    )
    original = Source(model, task=task).predictor()
    rows = original.encoder.encode(task_of(original).inputs(task_of(original).read(data, compress.recipe.Columns())))

    def outputs(predictor):
        return np.concatenate(
            [
                x[: len(row.ids)] if x.ndim == 2 else x
                for x, row in zip(predictor.output(original.raw_output, rows), rows)
            ]
        )

    before, after = (np.std(outputs(Source(x).predictor()) - outputs(original)) for x in (damaged, taught))
    assert after < before

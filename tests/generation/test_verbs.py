"""Scoring, gating, pruning and distilling the models that write."""

import json
import math

import numpy as np
import pytest
import sacrebleu
import torch
import writers
from rouge_score.rouge_scorer import RougeScorer

import compress
import edge_runtime
from compress.sources import Source
from compress.tasks import text_metrics

TRAIN, DEV = writers.sentences(200, seed=3), writers.sentences(120, seed=4)
SHORT = {"max_new_tokens": 16}


def rows_for(family, count, seed):
    texts = writers.corpus(family, count, seed)
    return [{"source": text, "target": text} for text in texts] if family == "bart" else texts


def test_bleu_chrf_and_rouge_are_the_fields_own():
    written = ["the cat sat on the mat today", "a dog barked at the red door", "nothing"]
    references = [
        ("the cat sat on a mat today",),
        ("the dog barked at the door", "a dog barked at a red door"),
        ("all",),
    ]
    outputs, streams = (
        text_metrics.statistics(written, references),
        [[r[0] for r in references], [None, references[1][1], None]],
    )
    assert text_metrics.sheet("bleu", outputs).score == pytest.approx(sacrebleu.corpus_bleu(written, streams).score)
    assert text_metrics.sheet("chrf", outputs).score == pytest.approx(sacrebleu.corpus_chrf(written, streams).score)
    rouges = [RougeScorer(["rougeL"]).score_multi(r, text)["rougeL"].fmeasure for text, r in zip(written, references)]
    assert text_metrics.sheet("rouge-l", outputs).score == pytest.approx(100 * np.mean(rouges))


@pytest.mark.parametrize("metric", ["bleu", "rouge-l"])
def test_a_language_without_spaces_gets_credit_for_a_near_miss(metric):
    outputs = text_metrics.statistics(["今天的天气很好我们去散步"], [("今天的天气很好我们去公园",)])
    assert 60 < text_metrics.sheet(metric, outputs).score < 100


def test_perplexity_is_that_of_transformers(writer):
    import transformers

    model, original, _ = writer("gpt2")
    theirs, rows = transformers.AutoModelForCausalLM.from_pretrained(model), writers.tokenizer(False)(DEV).input_ids
    surprise = sum(theirs(ids := torch.tensor([row]), labels=ids).loss.item() * (len(row) - 1) for row in rows)
    scored = compress.eval(original, DEV)
    assert scored.metric == "perplexity"
    assert scored.score == pytest.approx(math.exp(surprise / sum(len(row) - 1 for row in rows)), rel=1e-4)


def test_pairs_read_alike_from_columns_and_from_two_files(cli, writer, tmp_path):
    bundle = writer("bart")[2]
    (tmp_path / "a.en").write_text("\n".join(DEV[:20]) + "\n\n", encoding="utf-8")
    (tmp_path / "a.de").write_text("\r\n".join(DEV[:20]), encoding="utf-8")
    (tmp_path / "a.csv").write_text("Source;Target\n" + "".join(f"{x};{x}\n" for x in DEV[:20]), encoding="utf-8")
    first, second = (json.loads(cli("eval", bundle, "--data", data, "--json").out) for data in ("a.en,a.de", "a.csv"))
    assert (first, first["metric"], first["examples"]) == (second, "bleu", 20)
    (tmp_path / "a.de").write_text("\n".join(DEV[:19]), encoding="utf-8")
    outcome = cli("eval", bundle, "--data", "a.en,a.de")
    assert (outcome.code, "a.de has nothing on line 20" in outcome.err) == (2, True)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_the_gate_passes_int8_and_fails_a_gutted_model(writer, family, labelled, tmp_path):
    model, original, bundle = writer(family)
    rows, options = rows_for(family, 120, 4), {"no_labels": not labelled, **SHORT}
    rows = rows if labelled or family == "bart" else [" ".join(text.split()[:2]) for text in rows]
    compress.eval(original, rows, save=tmp_path / "baseline.json", **options)
    gutted = compress.prune(model, TRAIN, heads=1, ffn=1, out=tmp_path / "gutted", **SHORT)
    sound, broken = (compress.check(x, tmp_path / "baseline.json", rows, **options) for x in (bundle, gutted))
    assert (sound.passed, broken.passed) == (True, False)
    assert sound.comparison.agreement > broken.comparison.agreement
    assert (sound.comparison.metric == "next-token-agreement") == (not labelled)


def test_a_baseline_holds_no_tokens_in_the_clear(writer, tmp_path):
    from compress.gate.baseline import read_baseline

    compress.eval(writer("gpt2")[1], DEV, save=tmp_path / "baseline.json")
    stored = read_baseline(tmp_path / "baseline.json").outputs
    assert all(np.isin(stored[name].array(), range(writers.VOCABULARY)).mean() < 0.01 for name in ("path", "options"))


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_run_gives_a_bundle_that_every_verb_takes(cli, writer, family, tmp_path):
    stages = "stages=[{stage: prune, speedup: 1.15, tokens: 2000}, {stage: distill, steps: 2}, {stage: quantize}]"
    settings = {"set": [stages, "training.batch_tokens=256"], "max_drop": 200, "prefix": "bal ", **SHORT}
    judged = rows_for(family, 120, 4) if family == "bart" else None
    run = compress.run(writer(family)[0], rows_for(family, 200, 3), eval=judged, out=tmp_path / "out", **settings)
    assert run.passed and run.model.parameters < run.original.parameters
    model = edge_runtime.load(run.path)
    assert model.settings["prefix"] == "bal "
    for flags in ([], ["--stream"]):
        assert (
            cli("predict", run.path, "dem", "--max-new-tokens", 5, *flags).out == model("dem", max_new_tokens=5) + "\n"
        )
    (timing,) = compress.bench(writer(family)[2], rows=4, **SHORT).models
    assert timing.first_token_ms > 0


@pytest.mark.parametrize("family", ["llama", "flan-t5"])
def test_uneven_and_empty_blocks_reload_and_export(family, tmp_path):
    theirs = writers.with_tokenizer(writers.random_model(family))
    pruned = compress.prune(**theirs, data=TRAIN, heads=0.75, ffn=0.5, sparsity=0.5, out=tmp_path / "pruned", **SHORT)
    assert pruned.model.zeros == pytest.approx(0.5, abs=0.01)
    assert 0 in [layer.get(kind) for layer in pruned.model.layers for kind in ("heads", "cross_heads")]
    bundle = compress.export(pruned, out=tmp_path / "bundle")
    assert compress.predict(bundle, DEV[:3], num_beams=2, **SHORT) == compress.predict(
        pruned, DEV[:3], num_beams=2, **SHORT
    )


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_a_shallower_decoder_learns_from_its_teacher(writer, family, tmp_path):
    model, rows = writer(family)[0], rows_for(family, 120, 4)
    settings = {"batch_tokens": 512, "learning_rate": 1e-3, "eval": rows, **SHORT}
    before, after = (
        compress.distill(model, rows_for(family, 200, 3), steps=n, out=tmp_path / str(n), **settings) for n in (1, 60)
    )
    assert len(Source(after).checkpoint.model.layers) == 1
    assert after.comparison.estimated_drop < 0.7 * before.comparison.estimated_drop


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune", "--hidden", 32, "--data", "a.txt", "--out", "out"], "keeps its hidden width"),
        (["quantize", "--target", "cuda", "--out", "out"], "no cuda target"),
        (["export", "--format", "optimum", "--out", "out"], "Use a bundle"),
        (["export", "--task", "embeddings", "--out", "out"], "not supported"),
        (["predict", "bal", "--threshold", 0.5], "does not take --threshold"),
        (["predict", "bal", "--num-beams", 0], "num_beams must be"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_what_a_decoder_cannot_do_is_named(cli, writer, arguments, message, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TRAIN), encoding="utf-8")
    outcome = cli(arguments[0], writer("gpt2")[0], *arguments[1:])
    assert (outcome.code, message in outcome.err, (tmp_path / "out").exists()) == (2, True, False), outcome.err


def test_an_encoder_takes_no_prefix(cli, bundle):
    assert "--prefix is for models that write" in cli("predict", bundle, "good1", "--prefix", "x").err

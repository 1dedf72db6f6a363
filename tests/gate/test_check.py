import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import toys
import transformers

import compress
from compress.testing import assert_check
from edge_runtime.graph import OnnxGraph

WITHOUT_HEAVY = """
import sys
class Missing:
    def find_spec(self, name, *_):
        if name in ("torch", "onnx", "onnx_ir", "transformers", "jinja2", "huggingface_hub", "matplotlib"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Missing())
from compress.cli import main
main()
"""


@pytest.fixture(scope="module")
def gutted(model, train, shared):
    return compress.export(compress.prune(model, train, heads=1, out=shared / "headless"), out=shared / "gutted").path


@pytest.fixture(scope="module")
def stored(float_bundle, dev, shared):
    compress.eval(float_bundle, dev, save=shared / "baseline.json")
    return shared / "baseline.json"


def failed(result):
    return [outcome.name for outcome in result.outcomes if not outcome.passed]


def test_sound_gutted_and_truncated_bundles_exit_0_1_and_2(cli, bundle, gutted, model, dev):
    truncated = shutil.copytree(bundle, Path("truncated"))
    (truncated / "model.onnx").write_bytes((truncated / "model.onnx").read_bytes()[:999])
    sound, lossy, broken = (cli("check", x, "--baseline", model, "--data", dev) for x in (bundle, gutted, truncated))
    assert (sound.code, lossy.code, broken.code) == (0, 1, 2)
    assert "95% interval" in sound.out
    assert "FAIL  accuracy drop" in lossy.out
    assert "checksum" in broken.err


def test_a_stored_baseline_gives_the_live_result_without_torch_or_any_text(gutted, float_bundle, stored, dev):
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_HEAVY, "check", gutted, "--baseline", stored, "--data", dev, "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    live = compress.check(gutted, float_bundle, dev)
    assert json.loads(done.stdout) == json.loads(live.model_dump_json()) | {"baseline": str(stored)}
    assert "word" not in stored.read_text() + done.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": "fewer.tsv"}, "150 rows, not 200"),
        ({"data": "other.tsv"}, "other texts"),
        ({"max_latency_ratio": 1}, "stored baseline is not one"),
        ({"baseline": "cut.json"}, "not a whole baseline"),
        ({"baseline": "edited.json"}, "checksum"),
        ({"baseline": "newer.json"}, "Upgrade"),
        ({"baseline": "missing.json"}, "Cannot read"),
        ({"max_drop": -1}, "max_drop"),
        ({"metric": "ndcg"}, "does not suit"),
        ({"slice": "shop"}, "no column 'shop'"),
        ({"junit": "fewer.tsv"}, "not an earlier result"),
    ],
)
def test_what_cannot_be_checked_is_refused(cli, bundle, stored, dev, change, message):
    toys.write_tsv(Path("fewer.tsv"), toys.rows(150, 2))
    toys.write_tsv(Path("other.tsv"), toys.rows(200, 3))
    content = stored.read_text()
    Path("cut.json").write_text(content[:900])
    Path("edited.json").write_text(content.replace('"base64": "', '"base64": "AAAA'))
    Path("newer.json").write_text(json.dumps(json.loads(content) | {"format_version": 99}))
    with pytest.raises(compress.InputError, match=message):
        compress.check(bundle, **{"baseline": stored, "data": dev} | change)


def test_a_baseline_is_only_replaced_when_asked(bundle, stored, dev):
    with pytest.raises(compress.InputError, match="--overwrite"):
        compress.eval(bundle, dev, save=stored)


def test_too_few_rows_never_pass_and_the_number_needed_is_given(float_bundle, dev):
    for rows, options, needed in [
        (toys.rows(99, 2), {}, "100"),
        (dev, {"max_drop": 0.1}, "1,000"),
        (dev, {"strict": True}, "300"),
    ]:
        result = compress.check(float_bundle, float_bundle, rows, **options)
        assert failed(result) == ["enough rows"]
        assert f"needs {needed}" in result.outcomes[1].detail


def test_a_nan_never_passes(monkeypatch, bundle, stored, dev):
    run = OnnxGraph.run
    monkeypatch.setattr(OnnxGraph, "run", lambda *given: {name: x * np.nan for name, x in run(*given).items()})
    assert failed(compress.check(bundle, stored, dev, max_drop=100)) == ["finite outputs"]


def test_strict_fails_where_only_the_interval_passes_the_limit(gutted, stored, dev):
    seen = compress.check(gutted, stored, dev).comparison
    limit = (seen.drop + seen.interval[1]) / 2
    loose, strict = (compress.check(gutted, stored, dev, max_drop=limit, strict=x) for x in (False, True))
    assert {*failed(strict)} - {*failed(loose)} == {"top of the 95% interval"}
    assert "rows would tell" in strict.outcomes[3].detail


def test_each_further_limit_can_pass_and_fail(bundle, float_bundle, gutted, dev):
    generous = {"min_agreement": 90, "max_class_drop": 5, "max_size": 50, "max_latency_ratio": 1000}
    assert assert_check(bundle, float_bundle, dev, **generous).passed
    harsh = compress.check(gutted, float_bundle, dev, **generous | {"max_size": 0.01, "max_latency_ratio": 0.001})
    assert {"agreement", "F1 drop in class positive", "size", "latency"} <= {*failed(harsh)}
    with pytest.raises(AssertionError, match="FAIL  accuracy drop"):
        assert_check(gutted, float_bundle, dev)


def test_slices_and_changed_rows_are_named_and_stay_text(gutted, float_bundle, tmp_path):
    survivor = compress.predict(gutted, "word1")["label"]
    rows = [row | {"shop": "kept" if row["label"] == survivor else "<b>|\x01lost"} for row in toys.rows(200, 2)]
    files = {"junit": tmp_path / "a.xml", "markdown": tmp_path / "a.md"}
    for show_text in (False, True):
        result = compress.check(gutted, float_bundle, rows, slice="Shop", show_text=show_text, **files)
        assert ("word" in files["markdown"].read_text()) == show_text
    assert [name for name in failed(result) if "slice" in name] == ["drop in slice <b>|\x01lost"]
    before, after = (compress.predict(x, [row["text"] for row in rows]) for x in (float_bundle, gutted))
    assert [x.row for x in result.changed] == [n for n in range(200) if before[n]["label"] != after[n]["label"]]
    cases = ElementTree.parse(files["junit"]).findall(".//testcase[failure]")
    assert [case.get("name") for case in cases] == [name.replace("\x01", " ") for name in failed(result)]
    assert "<b>" not in files["markdown"].read_text()


def test_labels_in_another_order_match_by_name(model, stored, dev):
    swapped = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, id2label={0: "Positive", 1: "Negative"}
    )
    for weight in swapped.classifier.parameters():
        weight.data = weight.data.flip(0)
    assert compress.check(swapped, stored, dev, tokenizer=toys.tokenizer()).comparison.agreement == 100


@pytest.mark.parametrize("task", toys.HEADS)
def test_every_task_has_an_interval_and_a_stored_baseline(task, tmp_path):
    original, other = (toys.random_model(seed=seed, num_hidden_layers=1, **toys.HEADS[task]) for seed in (0, 1))
    rows, shared = toys.task_rows(task, 110, 3), {"task": task, "tokenizer": toys.tokenizer()}
    compress.eval(original, rows, save=tmp_path / "baseline.json", **shared)
    assert compress.check(original, tmp_path / "baseline.json", rows, **shared).passed
    result = compress.check(other, tmp_path / "baseline.json", rows, min_agreement=99, **shared)
    assert "agreement" in failed(result)
    assert result.changed
    assert result.comparison.interval[0] <= result.comparison.drop <= result.comparison.interval[1]

"""The disk, the memory or the user stops a command. It says so once, and what was there before is still there."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
import yaml

import compress
from compress.exporting.bundles import Exported
from compress.folders import Output
from compress.verbs import outcome
from edge_runtime.graph import OnnxGraph


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "command",
    [
        "export {float} --out bundle --overwrite",
        "quantize {float} --out new/out",
        "eval bundle --data {dev} --save baseline.json --overwrite",
        "report report.json --out page.html",
    ],
)
def test_a_full_disk(failing, stored, float_bundle, dev, command):
    before = contents()
    with room_for(1000):
        assert "no room" in failing(3, *command.format(float=float_bundle, dev=dev).split())
    assert contents() == before


def test_a_short_write_on_a_full_disk_is_named(failing, monkeypatch, float_bundle):
    monkeypatch.setattr(Exported, "save", raising(OSError("4096 requested and 1024 written")))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "no room for out" in failing(3, "export", float_bundle, "--out", "out")


@pytest.mark.parametrize(
    "command",
    [
        "run missing-model --data {dev} --out locked/out",
        "eval missing-model --data {dev} --save locked/new/baseline.json",
        "check missing-model --baseline bundle --data {dev} --junit locked/junit.xml",
        "recipes int8 --out locked",
    ],
)
def test_a_read_only_folder_is_refused_before_any_work(failing, monkeypatch, dev, command):
    Path("locked").mkdir(mode=0o555)
    # Root may write anywhere.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).stat().st_mode >> 6 & mode == mode)
    assert "locked is read-only" in failing(2, *command.format(dev=dev).split())


def test_data_that_cannot_be_reached_is_not_called_missing(failing, bundle):
    assert "File name too long" in failing(2, "eval", bundle, "--data", "d" * 5000)


def test_a_place_that_cannot_be_replaced_is_refused_before_any_work(failing, monkeypatch):
    assert "--out ./model" in failing(2, "quantize", "missing-model", "--out", ".")
    Path("file").touch()
    assert "file is not a folder" in failing(2, "quantize", "missing-model", "--out", "file/out")
    monkeypatch.setattr(os.path, "ismount", lambda path: path.name == "volume")
    assert "--out volume/model" in failing(2, "quantize", "missing-model", "--out", "volume")


def test_a_writer_that_comes_second_does_no_work_and_replaces_nothing(stored, float_bundle):
    late = Output("out", overwrite=False)
    compress.export(float_bundle, out="out")
    before = contents()
    with pytest.raises(compress.InputError, match="already holds a result"), late.writing():
        pytest.fail("It began to work.")
    assert contents() == before


def test_an_interrupted_swap_keeps_the_earlier_result(cli, monkeypatch, stored, float_bundle):
    before, rename = contents(), Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda old, new: (raising(KeyboardInterrupt) if old.name == "staged" else rename)(old, new)
    )
    assert cli("export", float_bundle, "--out", "bundle", "--overwrite").code == 130
    assert contents() == before


def test_the_result_that_a_killed_swap_put_aside_comes_back(failing, stored, float_bundle):
    before = contents()
    Path(".bundle.work").mkdir()
    Path("bundle").rename(".bundle.work/replaced")
    assert "--overwrite" in failing(2, "export", float_bundle, "--out", "bundle")
    assert contents() == before


def test_a_result_that_gives_nan_is_not_written(failing, monkeypatch, stored, float_bundle):
    def ruined(exported, *_):
        exported.graph.graph.initializers["head.output.bias"].const_value = ir.tensor(np.float32([np.nan, 0]))
        return exported, []

    before = contents()
    monkeypatch.setattr("compress.quantization.stage.quantize", ruined)
    assert "gives NaN" in failing(3, "quantize", float_bundle, "--out", "bundle", "--overwrite")
    assert contents() == before


def huge_tensor_in_onnx_runtime():
    graph = '<ir_version: 10, opset_import: ["": 21]> g (int64[1] n) => (float[N] x) {x = ConstantOfShape(n)}'
    OnnxGraph(onnx.parser.parse_model(graph).SerializeToString()).run({"n": np.array([2**55])})


@pytest.mark.parametrize("allocate", [lambda: np.empty(2**57), lambda: torch.empty(2**57), huge_tensor_in_onnx_runtime])
def test_too_little_memory_is_not_taken_for_a_damaged_file(failing, monkeypatch, stored, allocate):
    monkeypatch.setattr("edge_runtime.bundle.open_graphs", lambda *_: allocate())
    monkeypatch.setattr("compress.model.checkpoint.build", lambda *_: allocate())
    assert "not enough memory" in failing(3, "predict", "bundle", "good1")
    assert "not enough memory" in failing(3, "predict", "checkpoint", "good1")


STAGES = [{"stage": "prune", "ffn": 0.5, "tokens": 500}, {"stage": "distill", "steps": 2}, {"stage": "quantize"}]
IN_EACH_STAGE = [
    "compress.verbs.inputs.read_training",
    "compress.search.job.prune",
    "compress.distillation.lessons.write_whole",
    "compress.distillation.trainer.Trainer.step",
    "compress.exporting.tracing.trace",
    "compress.quantization.stage.plan",
    "compress.search.judging.Judge.assess",
    "compress.folders.Output._swap",
]


@pytest.mark.slow
def test_ctrl_c_in_each_stage_of_a_run_leaves_it_able_to_go_on(cli, monkeypatch, stored, train):
    fields = {"model": "checkpoint", "data": str(train), "max_drop": 100, "stages": STAGES}
    Path("recipe.yaml").write_text(yaml.safe_dump(fields))
    said = ""
    for place in IN_EACH_STAGE:
        with monkeypatch.context() as patch:
            patch.setattr(place, raising(KeyboardInterrupt))
            stopped = cli("run", "recipe.yaml", "--out", "out")
        assert (stopped.code, stopped.out, stopped.err.splitlines()[-1]) == (130, "", "Interrupted."), place
        assert not Path("out").exists()
        said += stopped.err
    assert cli("run", "recipe.yaml", "--out", "out").code == 0
    assert said.count("Pruning:") == 2
    assert not list(Path().glob(".*"))


def test_ctrl_c_in_a_verb_that_cannot_resume_leaves_nothing(cli, monkeypatch, float_bundle):
    monkeypatch.setattr(outcome.Baseline, "check", raising(KeyboardInterrupt))
    assert cli("export", float_bundle, "--out", "new/out") == (130, "", "Interrupted.\n")
    assert not contents()


@pytest.mark.parametrize(
    ("error", "code"), [(EOFError(), 3), (BaseException("a panic"), 3), (BrokenPipeError(32, ""), 141)]
)
def test_no_accident_reads_as_a_missed_goal(cli, monkeypatch, stored, dev, error, code):
    monkeypatch.setattr(OnnxGraph, "run", raising(error))
    assert cli("check", "bundle", "--baseline", "bundle", "--data", dev).code == code


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has a device that is always full")
def test_results_that_cannot_be_printed_are_an_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "compress", "recipes"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (3, 1)
    assert b"no room" in done.stderr


def test_paths_with_spaces_accents_and_punctuation(cli, model, dev):
    odd = Path("mes modèles [v2], 100% #1 日本: l'été")
    source, rows = shutil.copytree(model, odd / "à b"), shutil.copy(dev, odd / "données, 1.tsv")
    for command in (
        ("prune", source, "--data", rows, "--ffn", 0.5, "--out", odd / "élagué"),
        ("quantize", odd / "élagué", "--out", odd / "petit modèle"),
        ("eval", source, "--data", rows, "--save", odd / "réf é.json"),
        ("check", odd / "petit modèle", "--baseline", odd / "réf é.json", "--data", rows, "--max-drop", 50),
    ):
        assert (ended := cli(*command)).code == 0, ended.err

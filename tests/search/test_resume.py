import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

import compress
from compress.distillation import stage
from compress.distillation.trainer import Trainer

STAGES = [
    {"stage": "prune", "ffn": 0.5, "tokens": 2000},
    {"stage": "distill", "steps": 60},
    {"stage": "prune", "heads": 0.5, "hidden": 48, "tokens": 2000},
    {"stage": "distill", "steps": 60},
    {"stage": "quantize"},
]


@pytest.fixture(scope="module")
def recipe(shared, model, train, dev):
    fields = {"model": str(model), "data": str(train), "eval": str(dev), "max_drop": 20, "stages": STAGES}
    (shared / "resumed.yaml").write_text(yaml.safe_dump(fields))
    return shared / "resumed.yaml"


@pytest.fixture(scope="module")
def unbroken(recipe, shared):
    compress.run(recipe, out=shared / "unbroken")
    return load_file(shared / "unbroken/checkpoint/model.safetensors")


@pytest.mark.slow
def test_five_kills_change_nothing(recipe, unbroken, tmp_path):
    command = [sys.executable, "-m", "compress", "run", recipe, "--out", tmp_path / "out"]
    generator = random.Random(0)
    for kill in range(5):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            first_step = next(line for line in process.stderr if line.startswith("["))
            assert ("Resuming" in first_step) == (kill > 0)
            time.sleep(generator.uniform(0.1, 1.5))
            process.send_signal(signal.SIGKILL)
        assert not (tmp_path / "out").exists()
    subprocess.run(command, check=True)
    torch.testing.assert_close(load_file(tmp_path / "out/checkpoint/model.safetensors"), unbroken, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("fault", "code"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 3)]
)
def test_a_fault_in_training_loses_only_the_unsaved_step(cli, monkeypatch, recipe, unbroken, fault, code):
    monkeypatch.setattr(stage, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(stage, "SAVING_SHARE", 1e9)
    step, taken = Trainer.step, []

    def failing_once(self, lesson):
        taken.append(self.steps)
        if len(taken) == 91:
            raise fault
        return step(self, lesson)

    monkeypatch.setattr(Trainer, "step", failing_once)
    stopped = cli("run", recipe, "--out", "out")
    assert stopped.code == code
    assert "The same command goes on" in stopped.err

    refused = cli("run", recipe, "--seed", 1, "--out", "out")
    assert refused.code == 2
    assert "unfinished job" in refused.err

    assert cli("run", recipe, "--out", "out").code == 0
    assert len(taken) == 121
    assert [path.name for path in Path().iterdir()] == ["out"]
    torch.testing.assert_close(load_file("out/checkpoint/model.safetensors"), unbroken, atol=1e-5, rtol=0)

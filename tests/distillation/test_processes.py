import subprocess
import sys

import torch
from safetensors.torch import load_file

import compress

TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--standalone",
    "--local-addr=127.0.0.1",
]


def test_two_processes_and_accumulation_give_the_weights_of_one(model, train, tmp_path):
    student = compress.prune(model, train, heads=0.5, ffn=0.5, out=tmp_path / "student").path
    settings = {"student": student, "steps": 12, "precision": "fp32"}
    compress.distill(model, train, out=tmp_path / "one", **settings)
    compress.distill(model, train, out=tmp_path / "passes", accumulate=3, **settings)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    command = [*TORCHRUN, "-m", "compress", "distill", model, "--data", train, *flags, "--out", tmp_path / "two"]
    assert subprocess.check_output(command, text=True).count("Wrote") == 1
    start, one = (load_file(tmp_path / name / "model.safetensors") for name in ("student", "one"))
    assert max((one[name] - start[name]).abs().max() for name in one) > 1e-4
    for other in ("passes", "two"):
        torch.testing.assert_close(load_file(tmp_path / other / "model.safetensors"), one, atol=5e-6, rtol=0)

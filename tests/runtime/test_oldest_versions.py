"""The runtime and the gate, on the oldest release of each library that they allow."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from faults.mutations import with_weights_at

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/formats/version-3"
GATE = [line for line in (ROOT / "gate-requirements.txt").read_text().splitlines() if not line.startswith("#")]


def dependencies(folder):
    return set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])


def test_the_three_lists_of_dependencies_agree():
    assert dependencies(ROOT / "edge_runtime") <= set(GATE) <= dependencies(ROOT)


@pytest.fixture(scope="module")
def oldest(shared):
    subprocess.run([sys.executable, "-m", "venv", shared / "oldest"], check=True)
    python, pins = shared / "oldest/bin/python", [re.sub(r">=([^,]+).*", r"==\1", line) for line in GATE]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *pins], check=True)

    def run(*arguments):
        command = [python, "-m", "compress", *arguments]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)

    return run


@pytest.mark.slow
class TestOnTheOldestReleases:
    def test_the_gate_passes(self, oldest, bundle, float_bundle, dev):
        done = oldest("check", bundle, "--baseline", float_bundle, "--data", dev, "--json")
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["comparison"]["score"] > 95

    def test_a_writer_writes_the_same(self, oldest):
        first, *_ = json.loads((STORED / "writer/bundle/manifest.json").read_bytes())["references"]
        done = oldest("predict", STORED / "writer/bundle", first["text"], "--max-new-tokens", "4", "--json")
        assert json.loads(done.stdout) == [first["answer"]], done.stderr

    def test_a_graph_reads_no_weights_from_outside(self, oldest, tmp_path):
        done = oldest("predict", with_weights_at("../outside.bin", STORED / "bundle", tmp_path / "bundle"), "good1")
        assert (done.returncode, done.stdout) == (2, "")

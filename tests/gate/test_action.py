"""The GitHub Action's own shell step, run as a runner would run it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import compress

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_action_installs_no_torch_and_gates(bundle, float_bundle, dev, tmp_path):
    compress.eval(float_bundle, dev, save=tmp_path / "the baseline.json")
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    inputs = {
        "PYTHON": sys.executable,
        "CANDIDATE": bundle,
        "BASELINE": "the baseline.json",
        "DATA": dev,
        "MAX_DROP": 1,
        "JUNIT": "out.xml",
    }
    assert {*inputs, "OPTIONS"} == {*step["env"]}
    runner = {"RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": ROOT, "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    for options, code, verdict in [("", 0, "passed"), ("--max-size\n0.001\n--slice=label\n", 1, "failed")]:
        (tmp_path / "summary").write_text("")
        environment = os.environ | {
            name: str(value) for name, value in (inputs | runner | {"OPTIONS": options}).items()
        }
        assert (
            subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=tmp_path, env=environment).returncode
            == code
        )
        assert (tmp_path / "summary").read_text().startswith(f"## compress check: {verdict}")
    assert "<failure" in (tmp_path / "out.xml").read_text()
    assert not list(tmp_path.glob("compress-gate/lib/*/site-packages/torch"))

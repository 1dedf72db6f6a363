"""What earlier releases wrote still opens, and answers as it did."""

import json
from pathlib import Path

import pytest

import compress
import edge_runtime
from compress.recipe import make_recipe, read_fields
from compress.results import Report

RUNS = sorted(Path(__file__).parent.glob("version-*"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_released_run_opens_whole(run, tmp_path):
    references = json.loads((run / "bundle/manifest.json").read_text())["references"]
    texts, answers = zip(*((x["text"], pytest.approx(x["answer"], abs=0.02)) for x in references))
    assert edge_runtime.load(run / "bundle")(texts) == list(answers)
    assert compress.predict(compress.export(run / "checkpoint", out=tmp_path / "again"), texts) == list(answers)
    assert [stage.stage for stage in make_recipe(read_fields(run / "recipe.yaml")).stages] == [
        "prune",
        "distill",
        "quantize",
    ]
    assert Report.model_validate_json((run / "report.json").read_text()).chosen.comparison.examples == 200

"""What earlier releases wrote still opens, and answers as it did. What a later one writes is refused with advice.

Each folder is named for the version of its recipe, and holds the other formats as that release wrote them.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
import toys

import compress
import edge_runtime
from compress.pruning.latency_table import read_latency_table
from compress.recipe import make_recipe, read_fields
from compress.results import Report
from compress.sources import Source

HERE = Path(__file__).parent
RUNS = sorted(HERE.glob("version-*"))


def stored(*names):
    paths = [path for name in names for path in sorted(HERE.glob(f"version-*/{name}"))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def references(bundle):
    found = json.loads((bundle / "manifest.json").read_text(encoding="utf-8"))["references"]
    return [x["text"] for x in found], [x["answer"] for x in found]


@pytest.fixture
def rows(tmp_path):
    """Those that the baselines were saved on."""
    return toys.write_tsv(tmp_path / "rows.tsv", toys.rows(100, seed=2))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_released_run_opens_whole(run, tmp_path):
    texts, answers = references(run / "bundle")
    answers = [pytest.approx(answer, abs=0.02) for answer in answers]
    assert edge_runtime.load(run / "bundle")(texts) == answers
    assert compress.predict(compress.export(run / "checkpoint", out=tmp_path / "again"), texts) == answers
    stages = make_recipe(read_fields(run / "recipe.yaml")).stages
    assert [stage.stage for stage in stages] == ["prune", "distill", "quantize"]
    assert Report.model_validate_json((run / "report.json").read_text()).chosen.comparison.examples == 200


@stored("writer")
def test_a_released_writer_writes_as_it_did(path):
    texts, answers = references(path / "bundle")
    for kind in ("bundle", "checkpoint"):
        assert compress.predict(path / kind, texts, max_new_tokens=4, num_beams=1) == answers


@stored("baseline.json")
def test_a_released_baseline_still_gates(path, rows):
    then = json.loads((path.parent / "check.json").read_text())["comparison"]
    now = compress.check(path.parent / "bundle", path, rows).comparison
    assert now.original_score == then["original_score"]
    assert now.agreement == pytest.approx(then["agreement"], abs=2)


@stored("latency-table.json")
def test_a_released_latency_table_still_prices_its_model(path):
    table, architecture = read_latency_table(path), Source(path.parent / "checkpoint").checkpoint.model.architecture
    assert table.suits(architecture)
    assert table.model_ms(architecture) > table.fixed_ms > 0


@stored("report.json", "check.json", "evaluation.json", "benchmark.json")
def test_a_released_result_makes_a_page(path, tmp_path):
    assert "<table" in compress.report(path, out=tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("checkpoint/checkpoint.json", "inspect checkpoint"),
        ("bundle/manifest.json", "inspect bundle"),
        ("recipe.yaml", "run recipe.yaml --out out"),
        ("baseline.json", "check bundle --baseline baseline.json --data {rows}"),
        ("latency-table.json", "prune checkpoint --data {rows} --speedup 2 --latency-table {file} --out out"),
        *((f"{name}.json", "report {file} --out out") for name in ("report", "check", "evaluation", "benchmark")),
    ],
)
def test_a_newer_version_is_refused_with_advice(cli, rows, file, command):
    shutil.copytree(HERE / "version-3", Path(), dirs_exist_ok=True)
    # A later version may also have keys that this one does not know.
    later = r'\g<1>99, "novelty": 1' if file.endswith(".json") else r"\g<1>99\nnovelty: 1"
    Path(file).write_text(re.sub(r'(format_version"?: ?)\d+', later, Path(file).read_text(encoding="utf-8")), "utf-8")
    outcome = cli(*(word.format(rows=rows, file=file) for word in command.split()))
    assert outcome.code == 2
    assert re.search(r"version 99\b.*[Uu]pgrade it", outcome.err)
    assert not Path("out").exists()

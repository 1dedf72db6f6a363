"""`export --format web`, and its page in Chromium."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import transformers
from playwright.sync_api import expect

import compress
import edge_runtime
from compress.shipping.web import DEMO, PACKAGE

LABEL = "<img src=x onerror=document.title='run'>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def folder(model, shared):
    live = transformers.AutoModelForSequenceClassification.from_pretrained(model, id2label={0: "bad", 1: LABEL})
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return compress.export(live, tokenizer=tokenizer, format="web", out=shared / "web").path


def run_example(page, text=None):
    expect(page.locator("#status")).to_contain_text("The self-test passed")
    if text:
        page.locator("[name=text]").fill(text)
    page.get_by_role("button").click()
    expect(page.locator("#status")).to_contain_text("Answered in")
    return page.locator("output").inner_text()


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True], ids=["one thread", "threads"])
def test_the_page_answers_calls_no_other_host_and_keeps_text_as_text(browser, serve, folder, isolated):
    # With the page's own policy off, anything that escaping had missed would load or run.
    context = browser.new_context(bypass_csp=not isolated, viewport={"width": 360, "height": 700})
    page, address, requests = context.new_page(), serve(folder, isolated), []
    context.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    run_example(page, "good1 good2")
    label, score = page.locator("td").all_inner_texts()[:2]
    assert (label, float(score)) == (LABEL, pytest.approx(edge_runtime.load(folder)("good1 good2")["score"], abs=0.01))
    assert (page.title(), page.locator("img").count()) == ("Model demo", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert f"{address}/model.onnx" in requests and all(url.startswith(address) for url in requests)


@pytest.mark.slow
def test_the_page_runs_every_task(browser, site, folder, suite, tmp_path):
    page = browser.new_page()
    by_task = {json.loads(path.read_bytes())["task"]: path.parent for path in sorted(suite.glob("*/cases.json"))}
    for task, case in by_task.items():
        shutil.copytree(folder, tmp_path / task)
        shutil.copytree(case / "bundle", tmp_path / task, dirs_exist_ok=True)
        page.goto(site(tmp_path / task))
        assert run_example(page).strip(), task


@pytest.mark.slow
def test_the_page_says_what_is_wrong(browser, site, folder, tmp_path):
    page = browser.new_page()
    page.goto((folder / "index.html").as_uri())
    expect(page.locator("#status")).to_contain_text("needs a web server")
    (shutil.copytree(folder, tmp_path / "cut") / "model.onnx").write_bytes(b"")
    page.goto(site(tmp_path / "cut"))
    expect(page.locator("#status")).to_contain_text("does not match its checksum")


@pytest.mark.slow
def test_a_float_model_gets_web_kernels_and_a_quantized_one_is_kept(cli, folder, bundle):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert (manifest["precision"], manifest["target"]) == ("int8-dynamic", "web")
    shutil.copytree(folder, "site")
    assert cli("export", bundle, "--format", "web", "--out", "site", "--overwrite").code == 0
    assert edge_runtime.load("site")("good1 bad2") == edge_runtime.load(bundle)("good1 bad2")


def test_without_npm_there_is_one_message_and_no_folder(cli, bundle, monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = cli("export", bundle, "--format", "web", "--out", "site")
    assert (outcome.code, "Install Node.js" in outcome.err, list(Path().iterdir())) == (2, True, [])


@pytest.mark.slow
def test_the_wheel_has_all_that_the_export_reads(tmp_path):
    checkout = PACKAGE.parents[1]
    leftovers = shutil.ignore_patterns(".*", "node_modules", "build", "*.egg-info", "benchmarks", "tests")
    source = shutil.copytree(checkout, tmp_path / "source", ignore=leftovers)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    needed = [*DEMO.iterdir(), *PACKAGE.glob("package*.json"), *PACKAGE.glob("src/**/*.ts")]
    packed = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {path.relative_to(checkout).as_posix() for path in needed} <= set(packed)

import json
import shutil
from pathlib import Path

import pytest
import toys
import transformers
from playwright.sync_api import sync_playwright

import compress

LABEL = "<script>document.title='run'</script>"
RELEASED = Path(__file__).parents[1] / "formats/version-1"


@pytest.fixture(scope="module")
def results(model, shared):
    live = transformers.AutoModelForSequenceClassification.from_pretrained(model, id2label={0: LABEL, 1: "positive"})
    rows = [row | {"label": index % 2, "shop": "<img src=x>"} for index, row in enumerate(toys.rows(500, 4))]
    stages = (
        "stages=[{stage: prune, heads: 0.25, ffn: 0.5, tokens: 500}, {stage: distill, steps: 2}, {stage: quantize}]"
    )
    run = compress.run(
        live, rows[:300], eval=rows[300:], tokenizer=toys.tokenizer(), set=[stages], max_drop=50, out=shared / "shown"
    )
    others = [compress.check(run, run, rows, slice="shop"), compress.bench(run, rows=4), compress.eval(run, rows)]
    for index, result in enumerate(others):
        (shared / f"result-{index}.json").write_text(result.model_dump_json())
    return [shared / "shown", *sorted(shared.glob("result-*.json"))]


def test_results_of_every_kind_and_age_make_one_page(cli, results):
    assert cli("report", *results, RELEASED, "--out", "page.html").code == 0
    page = Path("page.html").read_text()
    for part in (
        "The check passed",
        "The goal was met",
        "Prune 25% of heads, 50% of neurons, then distil for 2 steps",
        "Each slice",
        "<svg",
    ):
        assert part in page
    assert "<script" not in page
    assert "--overwrite" in cli("report", *results, "--out", "page.html").err
    assert cli("report", *results, "--out", "page.html", "--overwrite").code == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not a whole"),
        ("[]", "is not a result"),
        (json.dumps({"format": "compress-report", "format_version": 99}), "Upgrade"),
    ],
)
def test_what_is_not_a_result_is_refused(cli, content, message):
    Path("a.json").write_text(content)
    outcome = cli("report", "a.json", "--out", "page.html")
    assert (outcome.code, message in outcome.err, Path("page.html").exists()) == (2, True, False)


@pytest.mark.slow
def test_in_chromium_it_needs_no_network_fits_a_phone_and_keeps_labels_text(results, tmp_path):
    page_file, backgrounds = compress.report(*results, out=tmp_path / "page.html"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for scheme in ("light", "dark"):
            # With the page's own policy off, anything that escaping had missed would load or run.
            page = browser.new_context(
                offline=True, bypass_csp=True, color_scheme=scheme, viewport={"width": 360, "height": 700}
            ).new_page()
            requests = []
            page.on("request", lambda request, requests=requests: requests.append(request.url))
            page.goto(page_file.as_uri())
            assert requests == [page_file.as_uri()]
            assert (page.title(), page.locator("script, img").count()) == ("Compression report", 0)
            assert page.get_by_text(LABEL).first.is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert page.locator("svg").bounding_box()["height"] > 150
            backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds[0] == "rgb(255, 255, 255)" != backgrounds[1]

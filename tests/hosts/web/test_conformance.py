"""The TypeScript host gives what the Python runtime gives."""

import json
import random
import shutil
from pathlib import Path

import pytest
import transformers
from conformance.inputs import TEXTS

from compress.shipping.web import write_runtime

pytestmark = pytest.mark.slow

REAL_TOKENIZERS = [
    "distilbert/distilbert-base-uncased",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "albert/albert-base-v2",
    "answerdotai/ModernBERT-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def in_units(offset, text):
    """JavaScript counts UTF-16 units where Python counts code points."""
    return len(text[:offset].encode("utf-16-le")) // 2


def expected(stored, text, tolerance):
    if isinstance(stored, dict):
        offsets = {key: in_units(stored[key], text) for key in ("start", "end") if key in stored}
        return {key: expected(value, text, tolerance) for key, value in stored.items()} | offsets
    if isinstance(stored, list):
        return [expected(item, text, tolerance) for item in stored]
    return pytest.approx(stored, abs=tolerance) if isinstance(stored, float) else stored


def check(suite, replay):
    stored = {path.parent: json.loads(path.read_bytes()) for path in sorted(suite.glob("*/cases.json"))}
    results = replay([[folder / "bundle", content["cases"]] for folder, content in stored.items()])
    for (folder, content), result in zip(stored.items(), results, strict=True):
        assert result["selfTest"]["passed"], (folder.name, result["selfTest"])
        for case, found in zip(content["cases"], result["found"], strict=True):
            text, where = case.get("pair", case.get("text")), (folder.name, case.get("text"), case["options"])
            if text is not None:
                assert found["rows"] == case["rows"], where
                assert found["offsets"] == [[in_units(at, text) for at in span] for span in case["offsets"]], where
            assert found["answer"] == expected(case["answer"], text, content["tolerance"]), where
            if "details" in case:
                assert (found["details"], "".join(found["pieces"])) == (case["details"], case["answer"]), where


@pytest.mark.parametrize("runtime", ["undefined", "await import('onnxruntime-node')"], ids=["wasm", "native"])
def test_in_node(node, suite, runtime):
    script = f"""
        const [runtime, results] = [{runtime}, []];
        for (const [bundle, cases] of input.jobs) results.push(await replay(await load(bundle, {{ runtime }}), cases));
        return results;
    """
    check(suite, lambda jobs: node(script, jobs=jobs))


def test_in_chromium(browser, site, suite, tmp_path):
    write_runtime(tmp_path)
    shutil.copy(Path(__file__).with_name("replay.mjs"), tmp_path)
    page = browser.new_page()
    page.goto(site(tmp_path))
    script = """async (jobs) => {
        const [{ load }, { replay }, results] = [await import("./edge-runtime.js"), await import("./replay.mjs"), []];
        for (const [bundle, cases] of JSON.parse(jobs)) results.push(await replay(await load(bundle), cases));
        return JSON.stringify(results);
    }"""
    check(suite, lambda jobs: json.loads(page.evaluate(script, json.dumps(jobs, default=site))))


@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_real_tokenizers_give_the_same_ids_offsets_and_words(node, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    generator, characters = random.Random(0), "".join(TEXTS[:-3])
    texts = TEXTS + ["a" + "".join(generator.choices(characters, k=30)) for _ in range(500)]
    script = """
        const { Tokenizer } = await import("./dist/tokenizer/tokenizer.js");
        const tokenizer = new Tokenizer(JSON.parse(input.config));
        return input.texts.map((x) => tokenizer.encode(x)).map((x) => ({ ...x, text: tokenizer.decode(x.ids, true) }));
    """
    misplaced = []
    for text, found in zip(texts, node(script, config=tokenizer.to_str(), texts=texts), strict=True):
        own = tokenizer.encode(text, add_special_tokens=False)
        assert (found["ids"], found["words"], found["text"]) == (own.ids, own.word_ids, tokenizer.decode(own.ids))
        misplaced += [text] * (found["offsets"] != [[in_units(at, text) for at in span] for span in own.offsets])
    # An offset can be a character out where marks are reordered, or where a control character follows a ligature.
    assert len(misplaced) <= 0.01 * len(texts) and not set(misplaced) & set(TEXTS)

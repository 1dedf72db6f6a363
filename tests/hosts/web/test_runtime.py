"""Loading, errors, the self-test, and what the conformance suite cannot hold."""

import json
import os
import shutil
from collections import Counter

import numpy as np
import pytest

import compress
import edge_runtime
from edge_runtime.chances import softmax
from edge_runtime.manifest import checksum

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def classifier(suite):
    return suite / "text-classification-wordpiece/bundle"


def changed(bundle, folder, files=(), **fields):
    shutil.copytree(bundle, folder)
    manifest = json.loads((folder / "manifest.json").read_bytes())
    (folder / "manifest.json").write_text(json.dumps(manifest | fields))
    for name, content in dict(files).items():
        (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
    return folder


def test_a_folder_a_url_and_bytes_give_one_answer_and_report_progress(node, site, classifier):
    script = """
        const names = fs.readdirSync(input.folder);
        const bytes = Object.fromEntries(names.map((name) => [name, fs.readFileSync(`${input.folder}/${name}`)]));
        const buffers = Object.fromEntries(names.map((name) => [name, new Uint8Array(bytes[name]).buffer]));
        const results = [];
        for (const source of [`${input.url}/?v=2`, input.folder, new URL(`file://${input.folder}`), bytes, buffers]) {
            if (source === buffers) delete globalThis.crypto;
            const progress = [];
            const model = await load(source, { onProgress: (p) => p.file === "model.onnx" && progress.push(p) });
            results.push({ progress, answers: await Promise.all(["a", "b c"].map((text) => model.predict(text))) });
        }
        return results;
    """
    results, size = node(script, folder=classifier, url=site(classifier)), (classifier / "model.onnx").stat().st_size
    answers = [x | {"score": pytest.approx(x["score"], abs=1e-4)} for x in edge_runtime.load(classifier)(["a", "b c"])]
    for result in results:
        assert result["answers"] == answers
        assert result["progress"][-1] == {"file": "model.onnx", "loaded": size, "total": size}
    loaded = [step["loaded"] for step in results[0]["progress"] if step["total"] == size]
    assert loaded == sorted(loaded) and loaded[0] < size


def test_a_corrupt_or_newer_bundle_gives_a_clear_error(node, site, classifier, tmp_path):
    (junk := tmp_path / "junk").write_bytes(b"junk")
    sums = json.loads((classifier / "manifest.json").read_bytes())["checksums"]
    faults = [
        ("does not match its checksum", {"files": {"model.onnx": (classifier / "model.onnx").read_bytes()[:-9]}}),
        ("lacks tokenizer.json", {"files": {"tokenizer.json": None}}),
        ("has no manifest.json", {"files": {"manifest.json": None}}),
        ("is damaged (it is not JSON)", {"files": {"manifest.json": b"{"}}),
        ("manifest.json is a page", {"files": {"manifest.json": b"<!doctype html>"}}),
        ("is damaged (no checksums)", {"checksums": None}),
        ("version 99. This runtime reads version 2: upgrade it", {"format_version": 99}),
        ("is damaged (no max_length)", {"max_length": 2**40}),
        ("is not a bundle", {"format": "other"}),
        ("is for dancing, which this runtime cannot run", {"task": "dancing"}),
        ("is for embeddings, not text-classification", {"task": "embeddings"}),
    ]
    faults += [(f"Cannot load the {x}", {"files": {x: b"junk"}, "checksums": sums | {x: checksum(junk)}}) for x in sums]
    folders = [changed(classifier, tmp_path / str(index), **change) for index, (_, change) in enumerate(faults)]
    script = """
        const message = (error) => error instanceof BundleError && error.message;
        return Promise.all(input.sources.map((source) => load(source, { task: "text-classification" }).catch(message)));
    """
    messages = node(script, sources=[*folders, *map(site, folders)])
    for (wanted, _), message in zip(faults * 2, messages, strict=True):
        assert wanted in message


def test_a_link_out_of_a_folder_is_refused_but_a_cache_of_links_loads(node, classifier, tmp_path):
    cached, linked = tmp_path / "cached", shutil.copytree(classifier, tmp_path / "linked")
    shutil.copytree(classifier, cached, copy_function=os.symlink)
    (linked / "tokenizer.json").symlink_to((linked / "tokenizer.json").rename(tmp_path / "linked.json"))
    script = "return Promise.all(input.sources.map((x) => load(x).then(() => 'loaded', (error) => error.message)));"
    loaded, refused = node(script, sources=[cached, linked])
    assert loaded == "loaded"
    assert "tokenizer.json is a link to a file outside the bundle" in refused


def test_bad_calls_say_what_is_wrong(node, suite):
    calls = [
        ("text-classification-bpe", "predict(['a', 'b'])", "call once for each text"),
        ("text-classification-bpe", "predict('a', { pair: 3 })", "must be a string, not number"),
        ("text-classification-bpe", "predict('a', { topK: 0 })", "topK must be at least 1"),
        ("text-classification-bpe", "dispose().then(() => model.predict('a'))", "has been disposed of"),
        ("zero-shot-classification-wordpiece", "predict('a')", "a list of labels"),
        ("question-answering-bpe", "predict('a', 'b')", "predict(question, { context })"),
        ("embeddings-wordpiece", "predict('a', { promptName: 'x' })", "It has: query, passage"),
        ("fill-mask-bpe", "predict('a')", "no <mask> to fill"),
        ("text-generation-bpe", "predict('a', { max_new_tokens: 3 })", "The options are maxNewTokens"),
        ("text-generation-bpe", "predict('a', { numBeams: 0 })", "numBeams must be from 1"),
        ("translation-unigram", "predict([{ role: 'user', content: 'a' }])", "no chat template"),
    ]
    attempts = (f"load('{suite / name}/bundle').then((model) => model.{call})" for name, call, _ in calls)
    messages = node(f"return Promise.all([{', '.join(attempts)}].map((call) => call.catch((error) => error.message)));")
    for (_, _, wanted), message in zip(calls, messages, strict=True):
        assert wanted in message


@pytest.mark.parametrize("name", ["text-classification-bpe", "token-classification-bpe", "embeddings-int8-web"])
def test_the_self_test_notices_wrong_arithmetic_and_wrong_ids(node, suite, tmp_path, name):
    bundle = suite / name / "bundle"
    references = json.loads((bundle / "manifest.json").read_bytes())["references"]
    references[3]["ids"][1] += 1
    script = """
        const model = await load(input.bundle);
        const { session } = model.graph, run = session.run.bind(session);
        session.run = async (...call) => {
            const outputs = await run(...call);
            for (const tensor of Object.values(outputs)) tensor.data.reverse();
            return outputs;
        };
        return [await model.selfTest(), await (await load(input.other)).selfTest()];
    """
    arithmetic, ids = node(script, bundle=bundle, other=changed(bundle, tmp_path / "b", references=references))
    assert not arithmetic["passed"]
    assert ids == {"passed": False, "differences": ["Reference 3 has other token ids."]}


def test_reranking_orders_passages_as_python_does(node, suite):
    bundle, passages = suite / "reranking-wordpiece/bundle", ["one", "a café", "the last of them", ""]
    ranked = node("return (await load(input.bundle)).rank('a', input.all, { topK: 3 });", bundle=bundle, all=passages)
    assert [x["index"] for x in ranked] == [x["index"] for x in edge_runtime.load(bundle).rank("a", passages, 3)]


def test_samples_follow_the_model_and_a_seed_repeats_them(node, suite):
    bundle = suite / "text-generation-bpe/bundle"
    script = """
        const [model, tokens] = [await load(input.bundle), []];
        const options = (seed) => ({ doSample: true, topK: 4, temperature: 0.5, maxNewTokens: 1, seed });
        for (let n = 0; n < 2000; n++) tokens.push(...(await model.generate("The", options(n % 1000))).ids);
        return tokens;
    """
    tokens, model = node(script, bundle=bundle), edge_runtime.load(bundle)
    logits = next(model.logits_along(model.start("The"), [0]))[0]
    best, counts = np.argsort(-logits)[:4], Counter(tokens)
    assert tokens[:1000] == tokens[1000:]
    assert set(counts) <= set(best)
    assert [counts[token] / len(tokens) for token in best] == pytest.approx(softmax(logits[best] / 0.5), abs=0.05)


@pytest.mark.parametrize("target", ["web", "cpu"])
def test_a_quantized_model_writes(node, suite, target, tmp_path):
    bundle = compress.quantize(suite / "summarization-bpe/bundle", target=target, out=tmp_path / "out").path
    script = """
        const model = await load(input.bundle);
        return [await model.selfTest(), await model.generate("a", { doSample: true, numBeams: 2, maxNewTokens: 6 })];
    """
    self_test, sampled = node(script, bundle=bundle)
    assert (self_test["passed"], len(sampled["ids"])) == (True, 6)


def test_four_bit_words_give_pythons_answers(node, float_bundle, tmp_path):
    bundle = compress.quantize(float_bundle, target="web", word_bits=4, out=tmp_path / "out").path
    assert "BitShift" in compress.inspect(bundle).operators
    assert node("return (await load(input.bundle)).selfTest();", bundle=bundle)["passed"]

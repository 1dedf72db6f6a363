import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import toys
from conformance import vocabularies

import compress
import edge_runtime
from compress.shipping import mobile_parity
from compress.shipping.mobile_operators import operator_library
from compress.sources import Source

AWKWARD = [
    "",
    " ",
    "good1\tword2\t\tbad3",
    "good1\nword2\r\n\r\nbad3\n",
    "a$b+c<d=e>f^g`h|i~j",
    "good1 word2 bad3 " * 300,
]


def as_an_app_runs(folder):
    """With nothing but the file and the stock packages."""
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(operator_library())
    session = onnxruntime.InferenceSession((folder / "model.onnx").read_bytes(), options)
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [("text", "tensor(string)", [1])]
    names = [output.name for output in session.get_outputs()]

    def run(text, **others):
        inputs = {name: np.array([value], object) for name, value in {"text": text, **others}.items()}
        return {name: output[0] for name, output in zip(names, session.run(names, inputs))}

    return run


def save_with(exported, folder, **changes):
    replace(exported, interface=replace(exported.interface, **changes)).save(folder)
    return folder


@pytest.fixture(scope="module")
def arm_bundle(float_bundle, shared):
    return compress.quantize(float_bundle, target="arm64", word_bits=4, out=shared / "for-phone").path


@pytest.fixture(scope="module")
def phone(arm_bundle, dev, shared):
    return compress.export(arm_bundle, format="mobile", data=dev, out=shared / "phone")


def test_scores_are_within_a_hundredth_of_the_bundles(phone, arm_bundle):
    run, model = as_an_app_runs(phone.path), edge_runtime.load(arm_bundle)
    for text in [*AWKWARD, *(row["text"] for row in toys.rows(200, seed=2))]:
        found, expected = run(text), model(text, top_k=2)
        assert (found["label"], found["truncated"]) == (expected[0]["label"], "truncated" in expected[0])
        assert found["score"] == pytest.approx(expected[0]["score"], abs=0.01)
        by_label = {answer["label"]: answer["score"] for answer in expected}
        assert dict(zip(toys.LABELS, found["scores"])) == pytest.approx(by_label, abs=0.01)


def test_the_folder_has_one_graph_of_stock_operators_and_its_references(phone):
    assert sorted(path.name for path in phone.path.iterdir()) == ["export.json", "model.onnx"]
    nodes = onnx.load(phone.path / "model.onnx").graph.node
    assert [node.op_type for node in nodes if node.domain == "com.microsoft.extensions"] == ["BertTokenizer"]
    run, references = as_an_app_runs(phone.path), json.loads((phone.path / "export.json").read_text())["references"]
    assert references
    for reference in references:
        found = run(reference["text"])
        assert found["input_ids"].tolist() == reference["input_ids"]
        assert found["scores"] == pytest.approx(reference["scores"], abs=1e-5)


def test_eval_and_check_accept_the_file_on_its_own(phone, arm_bundle, dev, cli, tmp_path):
    file = shutil.copy(phone.path / "model.onnx", tmp_path / "renamed.onnx")
    for given in (file, phone.path):
        assert (
            json.loads(cli("eval", given, "--data", dev, "--json").out)["score"] == compress.eval(arm_bundle, dev).score
        )
        assert cli("check", given, "--baseline", arm_bundle, "--data", dev, "--max-drop", 0, "--max-size", 5).code == 0


def test_the_kinds_of_character_that_differ_are_listed(arm_bundle, cli):
    done = cli("export", arm_bundle, "--format", "mobile", "--out", "phone")
    listed = done.out.partition("gives other ids for:")[2]
    assert "other Latin accents" in listed
    assert "Chinese" not in listed


def test_a_changed_answer_is_refused(arm_bundle, cli, tmp_path, monkeypatch):
    misread = [f"{word.replace('a', 'ą').replace('o', 'ő')} word1" for word in toys.GOOD + toys.BAD]
    data = toys.write_tsv(tmp_path / "data.tsv", [{"text": text, "label": "positive"} for text in misread])
    on_data = cli("export", arm_bundle, "--format", "mobile", "--data", data, "--out", "phone")
    assert (on_data.code, "of the data's 16 texts" in on_data.err) == (2, True)
    monkeypatch.setattr(mobile_parity, "ASCII", misread)
    on_own = cli("export", arm_bundle, "--format", "mobile", "--out", "phone")
    assert (on_own.code, "changes the answer to plain" in on_own.err) == (2, True)
    assert list(tmp_path.iterdir()) == [data]


def test_sentencepiece_is_converted_and_byte_level_bpe_refused(cli, tmp_path):
    model = toys.random_model(vocab_size=vocabularies.SIZE, num_hidden_layers=1)
    exported = Source(model, vocabularies.unigram()).exported()
    exported.save(tmp_path / "unigram")
    run = as_an_app_runs(compress.export(tmp_path / "unigram", format="mobile", out=tmp_path / "phone").path)
    encoder = exported.interface.encoder
    for text in [*AWKWARD, "Dvořák's café ﬁne 東京"]:
        assert run(text)["input_ids"].tolist() == encoder.encode([text])[0].ids
    bpe = save_with(exported, tmp_path / "bpe", tokenizer_json=vocabularies.byte_level().backend_tokenizer.to_str())
    done = cli("export", bpe, "--format", "mobile", "--out", "refused")
    assert (done.code, "no operator for a BPE tokenizer" in done.err, "C++ host" in done.err) == (2, True, True)


def test_tagging_is_by_token(tmp_path):
    Source(toys.random_model(**toys.HEADS["token-classification"]), toys.tokenizer()).exported().save(
        tmp_path / "tagger"
    )
    phone = compress.export(tmp_path / "tagger", format="mobile", out=tmp_path / "phone").path
    found = as_an_app_runs(phone)("Good1 ab, bad2")
    assert found["tokens"].tolist() == ["[CLS]", "good1", "a", "##b", ",", "bad2", "[SEP]"]
    ((_, scores),) = edge_runtime.load(tmp_path / "tagger").tagged(["Good1 ab, bad2"], "scores")
    assert found["label"][1:-1].tolist() == [toys.TAGS[index] for index in scores.argmax(1)]
    np.testing.assert_allclose(found["score"][1:-1], scores.max(1), atol=1e-4)
    rows = toys.task_rows("token-classification", 60, seed=3)
    assert compress.eval(phone, rows).score == compress.eval(tmp_path / "tagger", rows).score


def test_embeddings_keep_their_default_prompt(tmp_path):
    exported = Source(toys.random_model(head=""), toys.tokenizer(), task="embeddings").exported()
    prompts = {"prompts": {"query": "word1: ", "passage": "word2: "}, "default_prompt_name": "passage"}
    bundle = save_with(exported, tmp_path / "bundle", settings=exported.interface.settings | prompts)
    rows = toys.task_rows("embeddings", 60, seed=3)
    phone = compress.export(bundle, format="mobile", data=rows, out=tmp_path / "phone").path
    run, model = as_an_app_runs(phone), edge_runtime.load(bundle)
    for text in AWKWARD:
        np.testing.assert_allclose(run(text)["embedding"], model(text), atol=1e-4)
    np.testing.assert_allclose(run("a", prompt="word1: ")["embedding"], model("a", prompt_name="query"), atol=1e-4)
    assert compress.eval(phone, rows).score == pytest.approx(compress.eval(bundle, rows).score, abs=0.01)


def test_a_damaged_or_newer_file_gets_a_clear_error(phone, dev, cli, tmp_path):
    content = (phone.path / "model.onnx").read_bytes()
    (shutil.copytree(phone.path, tmp_path / "cut") / "model.onnx").write_bytes(content[:5000])
    (tmp_path / "headless.onnx").write_bytes(content[5000:])
    (tmp_path / "newer.onnx").write_bytes(content.replace(b'"format_version": 1', b'"format_version": 9'))
    messages = {
        "cut/model.onnx": "does not match its checksum",
        "headless.onnx": "is damaged",
        "newer.onnx": "Upgrade it",
    }
    for name, message in messages.items():
        done = cli("eval", name, "--data", dev)
        assert (done.code, message in done.err) == (2, True), done.err


def test_what_a_phone_file_cannot_do_is_refused(arm_bundle, float_bundle, cli, tmp_path, monkeypatch):
    (tmp_path / "pairs.tsv").write_text("sentence1\tsentence2\ngood1\tbad1\n")
    mobile = ("--format", "mobile", "--out", "phone")
    refusals = {
        "takes one text": (arm_bundle, "--data", "pairs.tsv", *mobile),
        "not zero-shot-classification": (tmp_path / "nli", *mobile),
        "--target arm64": (compress.quantize(float_bundle, target="web", out=tmp_path / "web").path, *mobile),
    }
    manifest = shutil.copytree(arm_bundle, tmp_path / "nli") / "manifest.json"
    manifest.write_text(manifest.read_text().replace("text-classification", "zero-shot-classification"))
    for message, arguments in refusals.items():
        done = cli("export", *arguments)
        assert (done.code, message in done.err) == (2, True), done.err
    monkeypatch.setitem(sys.modules, "onnxruntime_extensions", None)
    assert "pip install --no-deps --python-version 3.13" in cli("export", arm_bundle, *mobile).err
    assert not (tmp_path / "phone").exists()

import json
import os
import random
import re
import shutil
import subprocess
from itertools import groupby
from pathlib import Path

import pytest
import transformers
from conformance.inputs import PAIRS, TEXTS
from faults.mutations import seal, with_other_bytes, with_other_value
from hosts.cpp.driving import (
    BAD_BUNDLE,
    BAD_INPUT,
    MISBEHAVES,
    OK,
    Token,
    build_replay,
    call,
    in_characters,
    replay,
    run,
)
from hosts.cpp.libraries import LIBRARIES

import edge_runtime
from compress.devices.emulator import qemu_command

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
CLASSIFYING = ("text-classification", "multi-label-classification", "regression", "reranking")
CALLS = dict.fromkeys(CLASSIFYING, "classify") | {
    "token-classification": "tag",
    "question-answering": "answer",
    "embeddings": "embed",
}
REAL_TOKENIZERS = [
    "distilbert/distilbert-base-uncased",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
]


@pytest.fixture(scope="module")
def sanitized(shared):
    flags = "-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    return [build_replay(shared / "sanitized", "x86_64", f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}")]


@pytest.fixture(scope="module")
def on_arm(shared, emulator):
    compilers = ("-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++")
    program = build_replay(shared / "arm", "aarch64", "-DCMAKE_SYSTEM_NAME=Linux", *compilers)
    with qemu_command("cortex-a76") as qemu:
        yield [*qemu, program]


@pytest.fixture
def copy(suite, tmp_path):
    return shutil.copytree(suite / "text-classification-wordpiece/bundle", tmp_path / "copy")


def edit(bundle, name, change):
    """Change a JSON file of a bundle, and keep its checksum true."""
    content = json.loads((bundle / name).read_bytes())
    change(content)
    (bundle / name).write_text(json.dumps(content))
    if name != "manifest.json":
        seal(bundle)


def as_python_answers(task, case, reply):
    if task == "embeddings":
        return reply.items
    options, text, answers = case["options"], case.get("pair", case["text"]), []
    for label, *span, score in reply.items:
        start, end = in_characters(text, *span)
        place = {"start": start, "end": end}
        named = {
            "token-classification": {"entity_group": label, "word": text[start:end], **place},
            "question-answering": {"answer": text[start:end], **place},
        }.get(task, {"label": label})
        if score > options.get("threshold", float("-inf")):
            answers.append(named | {"score": score} | ({"truncated": True} if reply.truncated else {}))
    listed = task == "token-classification" or options.keys() & {"top_k", "threshold"}
    return answers[: options.get("top_k")] if listed else answers[0]


def close_to(answer, tolerance):
    is_nested = isinstance(answer, list) and answer and isinstance(answer[0], dict)
    return (
        [pytest.approx(item, abs=tolerance) for item in answer] if is_nested else pytest.approx(answer, abs=tolerance)
    )


def task_call(task, case):
    options = case["options"]
    if task == "embeddings":
        return call("embed", case["text"], options.get("prompt_name", options.get("prompt")))
    return call(CALLS[task], case["text"], case.get("pair"), **(options if task == "question-answering" else {}))


def check_tokens(reply, texts, rows, offsets):
    tokens = [Token(*item) for item in reply.items]
    found = [list(row) for _, row in groupby(tokens, lambda token: token.row)]
    assert [{"ids": [x.id for x in row], "segments": [x.segment for x in row]} for row in found] == rows, ascii(texts)
    own = [token for token in tokens if token.source == len(texts) - 1]
    spans = [in_characters(texts[-1], token.start, token.end) for token in own]
    assert spans == [list(offsets[token.index]) for token in own], ascii(texts)


@pytest.mark.parametrize("host", ["sanitized", "on_arm"])
def test_conformance(host, suite, request):
    suites = {path.parent: json.loads(path.read_bytes()) for path in sorted(suite.glob("*/cases.json"))}
    suites = {folder: stored for folder, stored in suites.items() if stored["task"] in CALLS}
    assert {stored["task"] for stored in suites.values()} == set(CALLS)
    calls = []
    for folder, stored in suites.items():
        calls += [call("load", folder / "bundle"), call("self_test")]
        for case in stored["cases"]:
            calls += [call("tokenize", case["text"], case.get("pair")), task_call(stored["task"], case)]
    replies = iter(replay(request.getfixturevalue(host), calls))
    for folder, stored in suites.items():
        assert [next(replies)[:2], next(replies)[:2]] == [(OK, "")] * 2, folder.name
        for case in stored["cases"]:
            texts = [case[name] for name in ("text", "pair") if name in case]
            check_tokens(next(replies), texts, case["rows"], case["offsets"])
            answer = as_python_answers(stored["task"], case, next(replies))
            assert answer == close_to(case["answer"], stored["tolerance"]), (folder.name, texts)


@pytest.mark.parametrize("name", REAL_TOKENIZERS)
def test_real_tokenizers_give_the_same_ids_and_offsets(name, sanitized, copy):
    real = transformers.AutoTokenizer.from_pretrained(name)
    real.backend_tokenizer.no_padding()
    real.backend_tokenizer.no_truncation()
    edit(copy, "tokenizer.json", lambda stored: stored.update(json.loads(real.backend_tokenizer.to_str())))
    generator = random.Random(0)
    parts = [*"".join(TEXTS[:-3]), *" ".join(TEXTS[:-3]).split(), *real.all_special_tokens * 3, *" " * 200, "\0"]
    jumbles = ["".join(generator.choices(parts, k=generator.randint(1, 25))) for _ in range(900)]
    inputs = [*([text] for text in TEXTS + jumbles[:600]), *PAIRS, *zip(jumbles[600:], jumbles)]
    _, *replies = replay(sanitized, [call("load", copy), *(call("tokenize", *texts) for texts in inputs)])
    tokenizer = edge_runtime.load(copy).encoder.tokenizer
    for texts, reply in zip(inputs, replies):
        encoding = tokenizer.encode(*texts)
        offsets = [span for span, source in zip(encoding.offsets, encoding.sequence_ids) if source == len(texts) - 1]
        check_tokens(reply, texts, [{"ids": encoding.ids, "segments": encoding.type_ids}], offsets)


def manifest_with(**fields):
    return lambda bundle: edit(bundle, "manifest.json", lambda manifest: manifest.update(fields))


def tokenizer_with(**parts):
    return lambda bundle: edit(bundle, "tokenizer.json", lambda tokenizer: tokenizer.update(parts))


def cut_short(name):
    return lambda bundle: (bundle / name).write_bytes((bundle / name).read_bytes()[:500])


def deeply_nested(bundle):
    opening, closing = '{"type": "Sequence", "normalizers": [' * 100_000, "]}" * 100_000
    (bundle / "tokenizer.json").write_text(f'{{"normalizer": {opening}{closing}}}')
    seal(bundle)


def linked_out(bundle):
    (bundle / "tokenizer.json").symlink_to((bundle / "tokenizer.json").rename(bundle.with_name("copy.json")))


def unloadable_graph(bundle):
    cut_short("model.onnx")(bundle)
    seal(bundle)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is not a bundle: it has no manifest.json"),
        (cut_short("model.onnx"), "model.onnx does not match its checksum"),
        (cut_short("tokenizer.json"), "tokenizer.json does not match its checksum"),
        (cut_short("manifest.json"), "is damaged"),
        (unloadable_graph, "is damaged"),
        (lambda bundle: (bundle / "model.onnx").unlink(), "lacks model.onnx"),
        (manifest_with(format_version=99), "format version 99. This runtime reads version 2: upgrade it"),
        (manifest_with(format="other"), "It is not a bundle"),
        (manifest_with(checksums={}), "does not match its checksum"),
        (manifest_with(labels=[]), "is damaged"),
        (manifest_with(max_length=-1), "is damaged"),
        (manifest_with(max_length=2**40), "is not a count up to"),
        (lambda bundle: os.truncate(bundle / "manifest.json", 2**31), "over the limit of 64 MiB"),
        (lambda bundle: (bundle / "manifest.json").write_bytes(b'{"a\xff'), "'\"a?'"),
        (deeply_nested, "nested past the limit of 64"),
        (linked_out, "is a link to a file outside the bundle"),
        (manifest_with(task="text-generation"), "text-generation, which has no C++ runtime"),
        (tokenizer_with(normalizer={"type": "Nmt"}), "uses the normalizer Nmt"),
        (
            tokenizer_with(normalizer={"type": "Replace", "pattern": {"Regex": r"\h$"}, "content": ""}),
            r"expression \h$",
        ),
        (tokenizer_with(normalizer={"type": "Precompiled", "precompiled_charsmap": "////"}), "is damaged"),
        (tokenizer_with(pre_tokenizer={"type": "Digits"}), "uses the pre-tokenizer Digits"),
        (tokenizer_with(model={"type": "BPE", "byte_fallback": True}), "uses BPE with byte_fallback"),
    ],
)
def test_a_bad_bundle_gets_a_clear_error(damage, message, sanitized, copy):
    damage(copy)
    (reply,) = replay(sanitized, [call("load", copy)])
    assert reply.status == BAD_BUNDLE
    assert message in reply.error


@pytest.mark.parametrize(
    "case",
    ["text-classification-unigram", "token-classification-bpe", "question-answering-wordpiece", "embeddings-wordpiece"],
)
def test_no_edit_to_a_bundle_upsets_the_sanitizers(case, sanitized, suite, tmp_path):
    calls, verb = [], CALLS[case.rpartition("-")[0]]
    edits = [("tokenizer.json", with_other_value)] * 4 + [("manifest.json", with_other_value)] * 2
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", 28))):
        bundle = shutil.copytree(suite / case / "bundle", tmp_path / str(seed))
        name, change = [*edits, ("tokenizer.json", with_other_bytes)][seed % 7]
        (bundle / name).write_bytes(change((bundle / name).read_bytes(), seed))
        if name != "manifest.json":
            seal(bundle)
        texts = ["Où ça? 日本 <mask> [SEP] 👍🏽 " * 3] * (1 + (verb == "answer"))
        calls += [call("load", bundle), call(verb, *texts), call("self_test")]
    assert {OK, BAD_BUNDLE} <= {reply.status for reply in replay(sanitized, calls)}


def test_a_cache_of_links_loads(sanitized, copy, tmp_path):
    for path in copy.iterdir():
        path.symlink_to(path.rename(tmp_path / f"blob-{path.name}"))
    assert replay(sanitized, [call("load", copy)])[0].status == OK


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_bundles_pass_their_self_test(version, sanitized):
    replies = replay(sanitized, [call("load", ROOT / f"tests/formats/version-{version}/bundle"), call("self_test")])
    assert [reply[:2] for reply in replies] == [(OK, "")] * 2


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda reference: reference["answer"].update(score=-1), MISBEHAVES, "1 of 10 references have another answer"),
        (lambda reference: reference["ids"].pop(), MISBEHAVES, "reference 3 has other token ids"),
        (lambda reference: reference.pop("answer"), BAD_BUNDLE, "references are damaged"),
    ],
)
def test_the_self_test_notices_other_answers(change, status, message, sanitized, copy):
    edit(copy, "manifest.json", lambda manifest: change(manifest["references"][3]))
    _, reply = replay(sanitized, [call("load", copy), call("self_test")])
    assert reply.status == status
    assert message in reply.error


def test_bad_calls_return_a_status(sanitized, suite):
    bad = {
        call("embed", b"caf\xe9"): "The text is not UTF-8, at byte 3.",
        call("embed", None): "The text is NULL.",
        call("embed", "a", "title"): "The model has no prompt called 'title'. It has: passage, query.",
        call("tag", "a"): "The bundle is for embeddings, so it cannot tag.",
        call("load", None): "The folder is NULL.",
        call("embed", "a"): "The model is NULL.",
    }
    _, *replies = replay(sanitized, [call("load", suite / "embeddings-wordpiece/bundle"), *bad])
    assert [reply[:2] for reply in replies] == [(BAD_INPUT, message) for message in bad.values()]


def test_the_library_turns_telemetry_off_as_it_loads(sanitized, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    assert subprocess.run(sanitized, stdin=subprocess.DEVNULL).returncode == 0


def test_a_new_project_follows_the_docs(bundle, tmp_path):
    page = (ROOT / "docs/cpp.md").read_text()
    (install, use, *_), (cmake,), (cpp,), (c,) = (
        re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL) for language in ("sh", "cmake", "cpp", "c")
    )
    shutil.copytree(ROOT / "edge_runtime/cpp", tmp_path / "checkout/edge_runtime/cpp")
    shutil.copytree(bundle, tmp_path / "app/out/bundle")
    setting = f"ORT={LIBRARIES / 'x86_64'} PREFIX={tmp_path / 'prefix'}\n"
    example = run("bash", "-ec", setting + install.replace("out/bundle", str(bundle)), cwd=tmp_path / "checkout")
    shutil.rmtree(tmp_path / "checkout")
    expected = edge_runtime.load(bundle)("a gripping film")
    assert f"{expected['score']:.4f}\t{expected['label']}" in example.decode()
    for name, source in {"main.cpp": cpp, "main.c": c}.items():
        (tmp_path / "app/CMakeLists.txt").write_text(cmake.replace("main.cpp", name))
        (tmp_path / "app" / name).write_text(source)
        label, score = run("bash", "-ec", setting + use, cwd=tmp_path / "app").decode().splitlines()[-1].split()
        assert {"label": label, "score": float(score)} == pytest.approx(expected, abs=1e-4)

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import toys
import transformers
from hypothesis import given
from hypothesis import strategies as st

import edge_runtime

AWKWARD = ["", " ", "Dvořák 👍", "今天 good1", "a\u00a0b\tc\n", "[SEP] [PAD]", "bad2 " * 900]


@pytest.fixture(scope="module")
def loaded(bundle):
    return edge_runtime.load(bundle, threads=1)


def test_answers_equal_those_of_the_transformers_pipeline(model, float_bundle):
    pipeline, ours = transformers.pipeline("text-classification", str(model)), edge_runtime.load(float_bundle)
    cut = {"truncation": True, "max_length": 512}
    for text, answer in zip(AWKWARD, ours(AWKWARD)):
        assert answer.pop("truncated", False) == (text == AWKWARD[-1])
        assert answer == pytest.approx(pipeline(text, **cut)[0], abs=1e-4)
    assert ours("good1", "bad2 bad3") == pytest.approx(pipeline({"text": "good1", "text_pair": "bad2 bad3"}), abs=1e-4)


@given(st.lists(st.text(max_size=60) | st.sampled_from(AWKWARD), max_size=8))
def test_a_list_gives_the_answers_of_its_items_in_order(loaded, texts):
    assert loaded(texts) == [pytest.approx(loaded(text), abs=2e-3) for text in texts]


def test_top_k_lists_the_likeliest_first(loaded):
    first, second = loaded("good1 good2", top_k=5)
    assert (first["label"], second["label"]) == ("positive", "negative")
    assert first["score"] + second["score"] == pytest.approx(1)


def test_threads_can_share_a_model(loaded):
    texts = [row["text"] for row in toys.rows(400, 3)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(loaded, texts)) == [loaded(text) for text in texts]


@pytest.mark.parametrize("bad", [None, 3, b"bytes", ["fine", None]])
def test_what_is_not_text_is_a_type_error(loaded, bad):
    with pytest.raises(TypeError, match="must be a string"):
        loaded(bad)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.onnx", lambda content: content[:-9], "checksum"),
        ("manifest.json", lambda content: content[:40], "damaged"),
        ("manifest.json", lambda content: json.dumps(json.loads(content) | {"format_version": 99}).encode(), "upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(bundle, tmp_path, name, change, message):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(edge_runtime.BundleError, match=message):
        edge_runtime.load(copy)


def test_it_stays_light_and_writes_nothing_to_the_home_folder(bundle, tmp_path):
    script = "import sys, edge_runtime; edge_runtime.load(sys.argv[1])('a'); print(*sys.modules)"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    modules = subprocess.check_output([sys.executable, "-c", script, bundle], env=environment | {"HOME": str(tmp_path)})
    assert not {b"torch", b"compress", b"onnx", b"transformers"} & set(modules.split())
    assert not list(tmp_path.iterdir())

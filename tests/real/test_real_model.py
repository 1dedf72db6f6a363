import json
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers

import compress
import edge_runtime
from compress.data.examples import Columns
from compress.tasks import classification

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DEV = Path(__file__).parents[2] / "recipes/reviews/dev.tsv"
TEXTS = classification.read(DEV, Columns(no_labels=True), ()).texts
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def quantized(shared):
    return compress.quantize(MODEL, out=shared / "real").path


def test_int8_is_small_and_answers_as_the_pipeline_does(quantized):
    theirs, ours = transformers.pipeline("text-classification", MODEL)(TEXTS), edge_runtime.load(quantized)(TEXTS)
    assert np.mean([a["label"] == b["label"] for a, b in zip(ours, theirs)]) >= 0.98
    assert compress.inspect(quantized).size_mb < 75


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator runs this machine's own Python")
def test_int8_is_right_on_an_emulated_cpu_without_vnni(quantized):
    script = (
        "import sys, json, edge_runtime; m = edge_runtime.load(sys.argv[1], 1);"
        "print(json.dumps(m.output('logits', m.encoder.encode(sys.argv[2:])).tolist()))"
    )
    command = [sys.executable, "-c", script, quantized, *TEXTS[:6]]
    native, emulated = (
        json.loads(subprocess.check_output(x + command)) for x in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    np.testing.assert_allclose(emulated, native, atol=0.1)

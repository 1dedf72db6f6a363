from pathlib import Path

import numpy as np
import pytest
import transformers
from sentence_transformers import SentenceTransformer

import compress
import edge_runtime

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DEV = Path(__file__).parents[2] / "recipes/reviews/dev.tsv"
TEXTS = [line.split("\t")[0] for line in DEV.read_text().splitlines()[1:]]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def quantized(shared):
    return compress.quantize(MODEL, out=shared / "real").path


def test_int8_is_small_and_answers_as_the_pipeline_does(quantized):
    theirs, ours = transformers.pipeline("text-classification", MODEL)(TEXTS), edge_runtime.load(quantized)(TEXTS)
    assert np.mean([a["label"] == b["label"] for a, b in zip(ours, theirs)]) >= 0.98
    assert compress.inspect(quantized).size_mb < 75


def test_int8_is_right_on_an_emulated_cpu_without_vnni(emulator, quantized):
    result = compress.check(quantized, quantized, TEXTS[:6], emulate="haswell")
    assert (result.comparison.agreement, result.measured_on) == (100, "emulated haswell")


@pytest.mark.parametrize("name", ["sentence-transformers/all-mpnet-base-v2", "intfloat/e5-small-v2"])
def test_embeddings_stay_in_the_originals_space(name, tmp_path):
    expected = SentenceTransformer(name).encode(TEXTS[:32])
    found = edge_runtime.load(compress.quantize(name, out=tmp_path / "out").path)(TEXTS[:32])
    assert (found * expected).sum(1).min() > 0.99


def test_entities_and_answers_in_long_texts():
    filler = " ".join(TEXTS[:60])
    text = f"{filler} Zoë Dvořák moved to Buenos Aires. {filler}"
    entities = compress.predict("dslim/bert-base-NER", text)
    assert {("PER", "Zoë Dvořák"), ("LOC", "Buenos Aires")} <= {
        (x["entity_group"], text[x["start"] : x["end"]]) for x in entities
    }
    answer = compress.predict("distilbert/distilbert-base-cased-distilled-squad", "Where did Zoë move?", text)
    assert answer["answer"] == text[answer["start"] : answer["end"]] == "Buenos Aires"

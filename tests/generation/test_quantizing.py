"""Quantized models that write."""

import numpy as np
import pytest
import writers

import compress
import edge_runtime
from compress.sources import Source
from edge_runtime.cache import Cache
from edge_runtime.chances import log_softmax

TEXTS = writers.sentences(8, seed=7)


def divergence(first, second):
    found = []
    for text in TEXTS:
        path = first.encoder.tokenizer.encode(text).ids
        theirs, ours = (log_softmax(next(model.logits_along(model.start(text), path))) for model in (first, second))
        found.append((np.exp(theirs) * (theirs - ours)).sum(1).mean())
    return np.mean(found)


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_int8_is_close_and_small_and_no_row_affects_another(writer, family):
    model, original, bundle = writer(family)
    ours = edge_runtime.load(bundle)
    assert divergence(edge_runtime.load(original), ours) < 0.005
    assert (bundle / "weights.bin").stat().st_size < 0.6 * (original / "weights.bin").stat().st_size
    for options in ({}, {"num_beams": 3}):
        assert ours(TEXTS, max_new_tokens=12, **options) == [ours(x, max_new_tokens=12, **options) for x in TEXTS]
    assert compress.inspect(bundle).parameters < 1.2 * compress.inspect(model).parameters


def test_the_shortlist_gives_the_best_tokens_their_exact_logits(writer):
    ours = edge_runtime.load(writer("gpt2")[2])
    prompts = [ours.start(text).ids for text in TEXTS]
    fast, exact = (Cache(ours.graph, prompts, {}, exact).start() for exact in (False, True))
    best = np.argsort(-exact)[:, :8]
    gaps = np.abs(fast - exact)
    assert np.take_along_axis(gaps, best, 1).max() < gaps.max() / 10


@pytest.mark.parametrize("settings", [{"method": "int4"}, {"method": "static"}, {"target": "web"}], ids=str)
@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_each_method_stays_close(writer, family, settings, tmp_path):
    model, original, int8 = writer(family)
    data = None if "target" in settings else writers.sentences(60, seed=3)
    written = compress.quantize(original if data is None else model, data, **settings, out=tmp_path / "out")
    assert divergence(edge_runtime.load(original), Source(written).predictor()) < 0.03
    precisions = [layer["precision"] for layer in written.layers]
    assert precisions.count("int4" if settings.get("method") == "int4" else "int8") > len(precisions) / 2
    assert written.model.size_mb < compress.inspect(int8).size_mb or settings.get("method") != "int4"


def test_int4_suits_an_encoder_too(model, train, dev, tmp_path):
    written = compress.quantize(model, train, method="int4", eval=dev, out=tmp_path / "out")
    assert (written.model.precision, written.comparison.agreement > 97) == ("int4", True)


def test_a_layer_of_wide_range_keeps_it(tmp_path):
    """As in T5, a few neurons are thousands of times larger than the rest."""
    theirs = writers.random_model("t5", d_ff=512, initializer_factor=1.0)
    for block in theirs.encoder.block:
        dense = block.layer[1].DenseReluDense
        dense.wi.weight.data[:2] *= 3000
        dense.wo.weight.data[:, :2] /= 3000
    original = compress.export(**writers.with_tokenizer(theirs), out=tmp_path / "float").path
    written = compress.quantize(original, out=tmp_path / "out")
    assert divergence(edge_runtime.load(original), edge_runtime.load(written.path)) < 0.01
    assert written.model.size_mb < 0.7 * compress.inspect(original).size_mb


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["cortex-a72", "cortex-a76", "haswell"])
def test_other_cpus_choose_the_same_tokens(emulator, writer, cpu):
    bundle = writer("bart")[2]
    assert compress.check(bundle, bundle, TEXTS, emulate=cpu, max_new_tokens=8).comparison.agreement > 95

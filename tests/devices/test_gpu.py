"""FP16 bundles and their benchmark. They run on a GPU where ONNX Runtime has one, and otherwise on the CPU."""

import numpy as np
import onnxruntime
import pytest
import toys

import compress
import edge_runtime
from compress.measure import gpu
from compress.sources import Source
from compress.verbs.bench_on_gpu import bench_on_gpu
from edge_runtime.graph import CUDA

HAS_CUDA = CUDA in onnxruntime.get_available_providers()


@pytest.mark.skipif(HAS_CUDA, reason="this is about machines without a GPU")
def test_without_a_gpu_there_is_no_figure(cli, float_bundle):
    outcome = cli("bench", float_bundle, "--target", "cuda")
    assert (outcome.code, outcome.out, "onnxruntime-gpu" in outcome.err) == (2, "", True)
    with pytest.raises(compress.InputError, match="No node ran"):
        gpu.placement(float_bundle / "model.onnx", toys.arrays(toys.random_batch(2, 5)))


def test_the_gpu_benchmark_runs_on_a_gpu_or_else_with_the_cpu_standing_in(model, bundle):
    place = {} if HAS_CUDA else {"provider": "CPUExecutionProvider", "device": "cpu"}
    timed = bench_on_gpu([Source(model)], ["good1"], 8, **place).models
    assert [(x.model.rpartition(", ")[2], x.batch_size) for x in timed[:4]] == [
        ("ONNX Runtime", 1), ("PyTorch", 1), ("ONNX Runtime", 8), ("PyTorch", 8),
    ]  # fmt: skip
    assert sum(timed[0].nodes.values()) > 20
    with pytest.raises(compress.InputError, match="fall back to the CPU"):
        bench_on_gpu([Source(bundle)], ["good1"], 8, **place)


def assert_half_answers_alike(model, out):
    half = compress.quantize(model, target="cuda", out=out).path
    graph, exact = edge_runtime.load(half).graph, Source(model).predictor().graph
    assert graph.on_gpu == HAS_CUDA
    for size, length in ((1, 3), (5, 41)):
        batch = toys.arrays(toys.random_batch(size, length))
        batch["token_type_ids"] *= 0
        found, expected = graph.run(batch), exact.run(batch)
        for name in found.keys() & expected.keys():
            is_real = batch["attention_mask"] > 0 if found[name].ndim == 3 else slice(None)
            assert np.abs(found[name] - expected[name])[is_real].max() < 0.03 * np.abs(expected[name]).max()
        assert found.keys() & expected.keys()
    if HAS_CUDA:
        assert gpu.placement(half / "model.onnx", batch)[CUDA] > 20


@pytest.mark.slow
@pytest.mark.parametrize("family", toys.FAMILIES)
def test_each_family(family, tmp_path):
    model = toys.random_model(family, num_hidden_layers=2)
    assert_half_answers_alike(toys.save(model, tmp_path / "model"), tmp_path / "half")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["token-classification", "question-answering", "embeddings"])
def test_other_heads(task, tmp_path):
    model = toys.random_model(num_hidden_layers=2, **toys.HEADS[task])
    assert_half_answers_alike(toys.save(model, tmp_path / "model"), tmp_path / "half")


@pytest.mark.slow
def test_a_pruned_model_of_odd_sizes(model, train, tmp_path):
    pruned = compress.prune(model, train, heads=0.4, ffn=0.37, hidden=40, out=tmp_path / "pruned")
    assert_half_answers_alike(pruned.path, tmp_path / "half")

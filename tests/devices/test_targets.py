import io

import numpy as np
import onnxruntime
import pytest
import toys
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

import compress
import edge_runtime
from compress.devices.wire import receive, send
from compress.measure import gpu
from compress.quantization.targets import check_operators
from compress.sources import Source
from compress.verbs.bench_on_gpu import bench_on_gpu

HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


@given(arrays(np.int64, array_shapes(min_side=0)))
def test_messages_arrive_whole_or_not_at_all(array):
    send(stream := io.BytesIO(), {"text": "a\né", "inner": [array, b"\n\0", array.T]})
    message = receive(io.BytesIO(stream.getvalue()))
    np.testing.assert_equal(message, {"text": "a\né", "inner": [array, b"\n\0", array.T]})
    with pytest.raises(EOFError):
        receive(io.BytesIO(stream.getvalue()[:-1]))


def test_a_web_bundle_has_its_own_kernel_and_still_answers_alike_in_any_batch(float_bundle, dev, tmp_path):
    web, arm = (compress.quantize(float_bundle, target=x, out=tmp_path / x) for x in ("web", "arm64"))
    assert ("DynamicQuantizeMatMul" in web.model.operators, "DynamicQuantizeMatMul" in arm.model.operators) == (
        True,
        False,
    )
    assert compress.check(web, float_bundle, dev).passed
    model, texts = edge_runtime.load(web.path), [row["text"] for row in toys.rows(30, 0)]
    assert model(texts) == [model(text) for text in texts]
    with pytest.raises(compress.InputError, match="DynamicQuantizeMatMul, which the target arm64 does not allow"):
        check_operators(Source(web).exported().graph, "arm64")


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


def test_without_the_emulator_the_command_that_sets_it_up_is_named(cli, monkeypatch, bundle, dev):
    monkeypatch.setenv("COMPRESS_EMULATOR", "nowhere")
    assert "compress emulator" in cli("eval", bundle, "--data", dev, "--emulate", "cortex-a72").err


@pytest.mark.slow
def test_emulated_arm_cpus_agree_and_count_instructions_but_no_time(cli, emulator, model, float_bundle, dev):
    built = compress.quantize(float_bundle, target="arm64", out="arm").path
    old = compress.eval(built, dev, emulate="cortex-a72")
    assert old.score == pytest.approx(compress.eval(built, dev).score, abs=0.5)
    new = compress.bench(built, float_bundle, data=dev, emulate="cortex-a76")
    assert [count.agreement for count in new.models] == [100, 100]
    assert 0 < new.models[0].million_instructions < old.million_instructions
    assert "ms" not in {word for name in new.models[0].model_dump() for word in name.split("_")}

import io

import numpy as np
import pytest
import toys
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

import compress
import edge_runtime
from compress.devices.wire import receive, send
from compress.quantization.targets import check_operators
from compress.sources import Source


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

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
import toys
import transformers
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import compress
import edge_runtime
from compress.data.examples import Examples
from compress.exporting.graphs import start
from compress.exporting.tracing import to_onnx
from compress.measure.footprint import folder_bytes
from compress.model.building import rebuild
from compress.quantization import guarded, stage, straying
from compress.quantization.blockwise import StoredOnly
from compress.quantization.calibration import entropy_bins, percentile_bins
from compress.quantization.guarded import plan_quantization
from compress.quantization.rounding import relative_error, round_to_integers
from compress.quantization.schemes import PerToken, Scheme
from compress.quantization.simulation import simulate
from compress.quantization.word_tables import round_rows
from compress.settings import Quantize

TEXTS = [row["text"] for row in toys.rows(100, 7)]


def logits(folder):
    model = edge_runtime.load(folder)
    return np.array(model.output("logits", model.encoder.encode(TEXTS)))


def logit_error(found, expected):
    return relative_error(np.diff(found), np.diff(expected))


@given(arrays(np.float32, (5, 7), elements=st.floats(-100, 100, width=32, allow_subnormal=False)))
def test_rounding_is_within_half_a_step_and_keeps_zeros(weight):
    integers, scale = round_to_integers(weight, axis=0)
    assert (np.abs(integers * scale - weight) <= scale * 0.501).all()
    assert (integers[weight == 0] == 0).all()


@given(arrays(np.float32, (7, 3), elements=st.floats(-100, 100, width=32, allow_subnormal=False)))
def test_no_pair_of_products_overflows_sixteen_bits(weight):
    integers, steps = Scheme(PerToken()).integer_weights(weight)
    assert (255 * np.abs(integers[:6].astype(int).reshape(3, 2, -1).sum(1)) < 2**15).all()
    assert (np.abs(integers * steps - weight) <= steps * 0.501).all()


def test_dynamic_int8_needs_no_data_and_is_small_and_close(bundle, float_bundle):
    assert folder_bytes(bundle) < 0.5 * folder_bytes(float_bundle)
    assert 0 < logit_error(logits(bundle), logits(float_bundle)) < 0.03


def test_the_graph_gives_a_row_the_same_answer_beside_a_very_long_one(bundle):
    model, batch = edge_runtime.load(bundle), toys.arrays(toys.random_batch(6, 512))
    batch["attention_mask"][1:, 9:] = 0
    alone = [model.run({name: x[row : row + 1, :9] for name, x in batch.items()})["scores"][0] for row in range(1, 6)]
    np.testing.assert_allclose(model.run(batch)["scores"][1:], alone, atol=1e-3)


@pytest.mark.parametrize(("smoothing", "remedy"), [(0.7, {"smoothed": True}), (0, {"precision": "fp32"})])
def test_an_outlier_channel_is_noticed_and_survived(model, float_bundle, tmp_path, smoothing, remedy):
    source = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    attention = source.bert.encoder.layer[0].attention
    with torch.no_grad():
        attention.self.value.weight[0] *= 3000
        attention.self.value.bias[0] *= 3000
        attention.output.dense.weight[:, 0] /= 3000
    result = compress.quantize(source, TEXTS, tokenizer=toys.tokenizer(), smoothing=smoothing, out=tmp_path / "out")
    layer = next(layer for layer in result.layers if layer["weights"] == ["layers.0.attention.output.weight"])
    assert layer.items() >= remedy.items()
    assert logit_error(logits(result.path), logits(float_bundle)) < 0.04


@pytest.mark.parametrize("calibration", ["minmax", "percentile", "entropy"])
def test_static_int8_is_standard_qdq_and_close(model, train, float_bundle, tmp_path, calibration):
    out = compress.quantize(model, train, method="static", calibration=calibration, out=tmp_path / "out").path
    graph = onnx.load(out / "model.onnx")
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    assert sum(node.op_type == "QuantizeLinear" for node in graph.graph.node) > 8
    assert logit_error(logits(out), logits(float_bundle)) < 0.05


def test_mixed_int8_is_close_and_unmoved_by_its_batch_with_fewer_nodes(bundle, float_bundle, train, tmp_path):
    mixed = compress.quantize(float_bundle, train, method="mixed", out=tmp_path / "out")
    assert logit_error(logits(mixed.path), logits(float_bundle)) < 0.04
    assert sum(mixed.model.operators.values()) < 0.7 * sum(compress.inspect(bundle).operators.values())
    model = edge_runtime.load(mixed.path)
    assert model(TEXTS) == [pytest.approx(model(text), abs=2e-3) for text in TEXTS]


def test_a_looser_guard_leaves_fewer_layers_in_float(checkpoint, monkeypatch):
    exported = to_onnx(checkpoint)
    monkeypatch.setattr(straying, "TOLERANCE", 1e-4)
    strict, loose = (stage.plan(exported, Examples(TEXTS), Quantize(method="mixed", float_above=x)) for x in (1, 1000))
    assert strict.in_float > loose.in_float == 0
    assert all(layer["per_token"] for layer in loose.describe())


def test_histograms_clip_a_lone_outlier_and_keep_a_flat_range():
    tail = np.concatenate([1e6 * np.exp(-np.arange(2047) / 20), [1]]).round()
    assert percentile_bins(tail) < 400
    assert entropy_bins(tail) < 600
    assert percentile_bins(np.ones(2048)) == entropy_bins(np.ones(2048)) == 2048


def test_the_qat_simulation_matches_the_exported_graph(checkpoint):
    model, batch = checkpoint.model, toys.random_batch(64, 12)
    exported = to_onnx(checkpoint, fused=False)
    plan = stage.plan(exported, Examples(TEXTS), Quantize(method="qat"))
    simulated = simulate(model, plan)
    graph = start(plan.apply(to_onnx(checkpoint.with_model(rebuild(simulated)), fused=False).graph))
    actual = graph.run(toys.arrays(batch))["logits"]
    gaps = [np.median(np.abs(actual - ours(**batch).numpy())) for ours in (simulated, model)]
    assert gaps[0] < 1e-4 < gaps[1]


def test_the_cuda_target_is_fp16(float_bundle, tmp_path):
    half = compress.quantize(float_bundle, target="cuda", out=tmp_path / "out")
    assert half.model.precision == "fp16"
    assert folder_bytes(half.path) < 0.6 * folder_bytes(float_bundle)
    assert logit_error(logits(half.path), logits(float_bundle)) < 0.01


@pytest.mark.parametrize("method", ["dynamic", "static"])
def test_the_guard_judges_on_rows_that_did_not_set_the_scales(method):
    """The rows that are kept back are far louder than the rest, so a fixed range clips them."""
    random = np.random.default_rng(0)
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }'
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal((64, 64), "f"), "w"))
    rows = [{"x": random.standard_normal((8, 64), "f") * (50 if n % 4 == 3 else 1)} for n in range(8)]
    plan = plan_quantization(ir.from_proto(graph), rows, Quantize(method=method), "vector", None)
    assert plan.in_float == (method == "static")


def test_the_site_that_does_the_harm_gets_float_arithmetic_though_its_own_error_is_least():
    """Einsum is never quantized, so the difference of the two products is all error, and it is magnified."""
    random, others = np.random.default_rng(0), range(1, 8)
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        g ({", ".join(f"float[n, 64] x{n}" for n in range(8))}) => (float[n, 64] y) <float gain = {{100}}> {{
            {" ".join(f"y{n} = MatMul(x{n}, w{n})" for n in range(8))}
            exact = Einsum<equation = "ab,bc->ac">(x0, w0)
            error = Sub(y0, exact)
            magnified = Mul(error, gain)
            y = Sum(magnified, {", ".join(f"y{n}" for n in others)})
        }}""")
    weights = [8 * np.eye(64, dtype="f"), *(random.standard_normal((64, 64), "f") for _ in others)]
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(w, f"w{n}") for n, w in enumerate(weights))
    rows = [{f"x{n}": random.standard_normal((8, 64), "f") for n in range(8)} for _ in range(8)]
    plan = plan_quantization(ir.from_proto(graph), rows, Quantize(), "tensors", "float arithmetic")
    assert {name: isinstance(x, StoredOnly) for name, x in plan.schemes.items()} == {f"x{n}": n == 0 for n in range(8)}


@given(arrays(np.float32, (5, 8), elements=st.floats(-100, 100, width=32).map(lambda x: np.float32(round(x, 3)))))
def test_a_row_in_four_bits_is_no_worse_than_by_its_full_range(table):
    integers, steps = round_rows(table)
    assert integers.max() < 16
    errors = np.square((integers - np.float32(8)) * steps - table).sum(1)
    assert (errors <= 8 * np.square(np.abs(table).max(1) / 8) + 1e-9).all()


def test_four_bit_words_halve_the_table_unless_the_outputs_stray(monkeypatch, float_bundle, bundle, tmp_path):
    table_bytes = len(toys.VOCABULARY) * 64
    small = compress.quantize(float_bundle, word_bits=4, out=tmp_path / "small").path
    assert folder_bytes(bundle) - folder_bytes(small) > 0.4 * table_bytes
    assert logit_error(logits(small), logits(float_bundle)) < 0.05
    monkeypatch.setattr(guarded, "FOUR_BIT_WORDS_SHARE", 0)
    kept = compress.quantize(float_bundle, word_bits=4, out=tmp_path / "kept").path
    assert (kept / "model.onnx").read_bytes() == (bundle / "model.onnx").read_bytes()

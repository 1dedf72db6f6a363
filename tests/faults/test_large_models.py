"""Weights too large for one ONNX file lie beside it. The limit is lowered here, and `benchmarks.scale` passes it."""

import numpy as np
import onnx

import compress
from compress.exporting import bundles, graphs
from compress.sources import Source


def test_external_weights_go_through_every_stage(monkeypatch, float_bundle, dev, tmp_path):
    for module in (bundles, graphs):
        monkeypatch.setattr(module, "LARGEST_FILE_BYTES", 1)
    large = compress.export(float_bundle, out=tmp_path / "float").path
    for name, options in {
        "dynamic": {},
        "static": {"method": "static", "rows": 16},
        "fp16": {"target": "cuda"},
    }.items():
        written = compress.quantize(large, dev, out=tmp_path / name, **options).path
        assert (written / "weights.bin").stat().st_size > (written / "model.onnx").stat().st_size
        assert compress.check(written, large, dev).passed


def test_an_old_graph_is_converted_without_its_weights(monkeypatch, tmp_path):
    text = '<ir_version: 8, opset_import: ["": 14]> g (float[N, 2] x) => (float[N, 2] y) {y = Mul(x, w)}'
    graph, convert = onnx.parser.parse_model(text), onnx.version_converter.convert_version
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([3, 5]), "w"))
    onnx.save(graph, tmp_path / "old.onnx", save_as_external_data=True, size_threshold=0)

    def without_weights(proto, version):
        assert not any(weight.raw_data for weight in proto.graph.initializer)
        return convert(proto, version)

    monkeypatch.setattr(onnx.version_converter, "convert_version", without_weights)
    model = Source(tmp_path / "old.onnx").predictor()
    assert model.run({"x": np.float32([[1, 2]])})["y"].tolist() == [[3, 10]]

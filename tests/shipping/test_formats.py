import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import toys
import transformers
from torch.jit._serialization import load as load_torchscript

import compress
import edge_runtime
from compress.exporting.graphs import start
from compress.exporting.tracing import to_onnx
from compress.importers.conversion import convert

SHAPES = [(1, 1), (1, 2), (7, 33), (2, 512)]
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.mark.parametrize(("family", "fused"), [("bert", True), ("bert", False), ("distilbert", True)])
def test_onnx_equals_torch_at_unseen_shapes(family, fused):
    checkpoint = convert(toys.random_model(family), toys.tokenizer(), family)
    model, graph = checkpoint.model, to_onnx(checkpoint, fused).graph
    assert any(node.op_type == "MultiHeadAttention" for node in graph.graph) == fused
    session = start(graph)
    for batch in (toys.random_batch(*shape) for shape in SHAPES):
        np.testing.assert_allclose(session.run(toys.arrays(batch))["logits"], model(**batch), atol=1e-4)


def test_a_bundle_holds_no_path_and_none_of_the_data(model, train, tmp_path):
    out = compress.quantize(model, train, out=tmp_path / "out").path
    content = b"".join(path.read_bytes() for path in out.iterdir())
    for private in (str(model.parent), "site-packages", "transformer.py", toys.rows(1, seed=1)[0]["text"]):
        assert private.encode() not in content
    loaded = edge_runtime.load(out)
    for reference in json.loads((out / "manifest.json").read_text())["references"]:
        assert loaded(reference["text"]) == pytest.approx(reference["answer"], abs=1e-3)


def test_torchscript_equals_the_original_at_unseen_shapes(model, tmp_path):
    out = compress.export(model, format="torchscript", out=tmp_path / "out").path
    module = load_torchscript(out / "model.pt")
    original = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    for ids, mask, segments in (toys.random_batch(*shape).values() for shape in SHAPES):
        torch.testing.assert_close(module(ids, mask), original(ids, mask).logits, atol=1e-4, rtol=0)
        torch.testing.assert_close(module(ids, mask, segments), original(ids, mask, segments).logits, atol=1e-4, rtol=0)


def test_int8_torchscript_loads_in_plain_torch_and_ignores_the_batch(model, dev, tmp_path):
    out = compress.export(model, format="torchscript", int8=True, out=tmp_path / "out").path
    script = (
        "import sys, torch; m = torch.jit._serialization.load(sys.argv[1]); torch.manual_seed(0);"
        "ids = torch.randint(600, (3, 40)); mask = (torch.arange(40) < torch.tensor([[5], [40], [9]])).long();"
        "print((m(ids, mask)[0] - m(ids[:1, :5], mask[:1, :5])[0]).abs().max().item())"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script, out / "model.pt"])) < 1e-5
    assert compress.eval(out, dev).score > 95
    assert compress.bench(out, rows=4).models[0].precision == "int8"


def test_optimums_layout_comes_back_in_as_a_model(model, dev, tmp_path):
    folder = compress.export(model, format="optimum", standard=True, out=tmp_path / "optimum").path
    (folder / "export.json").unlink()
    assert transformers.AutoTokenizer.from_pretrained(folder)(["good1", "a b c"], padding=True)["input_ids"][0][-1] == 0
    assert compress.predict(folder / "model.onnx", "good1") == pytest.approx(compress.predict(model, "good1"))
    quantized = compress.quantize(folder, eval=dev, out=tmp_path / "int8")
    assert (quantized.model.precision, quantized.comparison.agreement) == ("int8-dynamic", 100)

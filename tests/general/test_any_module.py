"""Models that are none of our families."""

import json
import textwrap

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import compress
import edge_runtime


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.mix = nn.Embedding(600, 64), nn.Conv1d(64, 64, 3, padding=1)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 2)
        self.head = nn.Linear(64, 40)

    def forward(self, tokens, is_padding, scale=1):
        x = self.encoder(self.mix(self.words(tokens).mT).mT, src_key_padding_mask=is_padding)
        return {"tags": scale * self.head(x), "whole": self.head(x[:, 0])}


def call(rows, length, seed=0):
    random = np.random.default_rng(seed)
    return {
        "tokens": random.integers(600, size=(rows, length)),
        "is_padding": np.arange(length) > random.integers(length, size=(rows, 1)),
    }


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    torch.manual_seed(0)
    module, example = Tagger(), (*map(torch.as_tensor, call(2, 9).values()), 2)
    return module, example, compress.export(module, example_inputs=example, out=tmp_path_factory.mktemp("tagger")).path


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (5, 13)])
def test_an_export_matches_its_module_at_unseen_shapes(tagger, shape):
    module, _, bundle = tagger
    assert module.training
    found, inputs = edge_runtime.load(bundle).run(call(*shape)), map(torch.as_tensor, call(*shape).values())
    with torch.enable_grad():
        expected = Tagger().eval().requires_grad_()
        expected.load_state_dict(module.state_dict())
        for name, x in expected(*inputs, 2).items():
            np.testing.assert_allclose(found[name], x.detach(), atol=1e-4)


def test_a_module_is_quantized_timed_and_checked(tagger, tmp_path):
    module, example, bundle = tagger
    small = compress.quantize(module, example_inputs=example, out=tmp_path / "int8")
    assert small.model.size_mb < 0.5 * compress.inspect(bundle).size_mb
    calls = [call(1, 3 + seed % 20, seed) for seed in range(100)]
    assert compress.check(small, module, calls, example_inputs=example).passed
    other = compress.export(Tagger(), example_inputs=example, out=tmp_path / "other")
    assert not compress.check(other, bundle, calls).passed
    assert compress.bench(small, data=calls[:2], rows=4).models[0].p50_ms > 0


def test_the_command_line_takes_a_factory_and_a_foreign_onnx_file(cli, tagger, tmp_path):
    factory = """
        import torch
        def build():
            return torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()), torch.ones(3, 64)
    """
    (tmp_path / "mine.py").write_text(textwrap.dedent(factory))
    assert (
        json.loads(cli("quantize", "mine.py:build", "--out", "mine", "--json").out)["model"]["precision"]
        == "int8-dynamic"
    )
    assert edge_runtime.load(tmp_path / "mine")({"input": np.ones((7, 64))})["output"].shape == (7, 64)
    (tmp_path / "calls").mkdir()
    (tmp_path / "plain.onnx").write_bytes((tagger[2] / "model.onnx").read_bytes())
    np.savez(tmp_path / "calls/a.npz", **call(2, 12))
    assert cli("quantize", "plain.onnx", "--data", "calls", "--out", "plain").code == 0
    assert cli("predict", "plain", "calls/a.npz").out == "tags float32 [2, 12, 40]\twhole float32 [2, 40]\n"
    np.savez(tmp_path / "wrong.npz", tokens=[[1]])
    for arguments, message in (
        (["quantize", "plain.onnx"], "Give --data a folder of .npz files, each with tokens, is_padding"),
        (["quantize", "plain.onnx", "--data", "wrong.npz"], "'is_padding' is missing"),
        (["prune", "mine.py:build", "--data", "calls", "--ffn", 0.5], "export, quantize, bench and check take"),
        (["export", "mine.py:nothing"], "failed with KeyError"),
    ):
        outcome = cli(*arguments, "--out", "out")
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
def test_a_transformers_model_of_another_family(tmp_path):
    sizes = {
        "hidden_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "intermediate_size": 128,
        "conv_dim": [32] * 7,
    }
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**sizes)).eval()
    written = compress.quantize(model, example_inputs={"input_values": torch.randn(2, 8000)}, out=tmp_path / "out")
    sound = torch.randn(1, 21_000)
    found, expected = (
        edge_runtime.load(written.path).run({"input_values": sound.numpy()})["logits"],
        model(sound).logits.detach(),
    )
    assert np.abs(found - expected.numpy()).mean() < 0.05 * expected.std()

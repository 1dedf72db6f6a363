import onnx
import pytest
import torch
from onnx.numpy_helper import to_array

import compress
from compress.model.building import block_matrices
from compress.pruning.algebra import Moments
from compress.pruning.sparsity import sparse_weight
from compress.settings import Sparsity
from compress.sources import Source


def zeros(folder):
    return {name: layer.weight == 0 for name, layer in block_matrices(Source(folder).checkpoint.model).items()}


@pytest.mark.parametrize("pattern", ["unstructured", "2:4"])
def test_repair_beats_plain_zeroing(pattern):
    torch.manual_seed(0)
    x, weight = torch.randn(2000, 40) @ torch.randn(40, 200) + 0.1 * torch.randn(2000, 200), torch.randn(30, 200)
    sparse = sparse_weight(weight, x.T.cov(), Sparsity(fraction=0.5, pattern=pattern))
    plain = weight * (sparse != 0)
    assert (sparse == 0).float().mean() == pytest.approx(0.5)
    assert (x @ (sparse - weight).T).norm() < 0.6 * (x @ (plain - weight).T).norm()


def test_a_fast_covariance_of_nearly_equal_channels_stays_positive():
    torch.manual_seed(0)
    moments = Moments(fast=True)
    moments.add(torch.randn(1000, 1) + 0.01 * torch.randn(1000, 512))
    assert torch.linalg.eigvalsh(moments.covariance).min() > -2e-3


def test_two_in_four_survives_training_quantization_and_more_pruning(model, train, bundle, tmp_path):
    sparse = compress.prune(model, train, pattern="2:4", out=tmp_path / "sparse")
    before = zeros(sparse)
    assert all((mask.reshape(-1, 4).sum(1) == 2).all() for mask in before.values())

    trained = compress.distill(model, train, student=sparse, steps=5, out=tmp_path / "trained")
    assert all(torch.equal(mask, before[name]) for name, mask in zeros(trained).items())

    quantized = compress.quantize(trained, train, method="qat", steps=3, rows=16, out=tmp_path / "int8")
    tensors = onnx.load(quantized.path / "model.onnx").graph.initializer
    matrices = [to_array(t) for t in tensors if t.name.startswith("layers") and t.name.endswith("int8")]
    assert len(matrices) > 12
    assert all(((matrix.T == 0).reshape(-1, 4).sum(1) >= 2).all() for matrix in matrices)

    assert compress.prune(trained, train, ffn=0.5, out=tmp_path / "smaller").model.zeros >= 0.5

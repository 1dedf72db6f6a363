"""Every family, through the stages that change a model's form."""

import numpy as np
import pytest
import torch
import toys

import compress
from compress.exporting.tracing import to_onnx
from compress.importers.conversion import convert
from compress.model.checkpoint import load_checkpoint
from compress.pruning.stage import prune
from compress.pruning.statistics import measure
from compress.pruning.width import choose_basis, narrow
from compress.settings import Prune

UNLIKE_BERT = ["mpnet", "albert", "deberta-v2", "modernbert"]
BATCHES = [toys.random_batch(16, 24, seed) for seed in range(3)]


def imported(family, **changes):
    return convert(toys.random_model(family, num_hidden_layers=2, **changes), toys.tokenizer(), family)


@pytest.mark.parametrize("family", UNLIKE_BERT)
@pytest.mark.parametrize("fused", [True, False])
def test_a_pruned_and_narrowed_model_reloads_and_exports(family, fused, tmp_path):
    original = imported(family, head="SequenceClassification" if fused else "TokenClassification")
    model = prune(original.model, BATCHES, Prune(heads=0.4, ffn=0.5, hidden=48), original.model.architecture, None)
    original.with_model(model).save(tmp_path)
    graph = to_onnx(load_checkpoint(tmp_path), fused).predictor()
    for shape in [(1, 1), (3, 150)]:
        batch = toys.random_batch(*shape)
        found, expected = graph.run(toys.arrays(batch))["logits"], model(**batch).numpy()
        real = batch["attention_mask"].bool().numpy() if found.ndim == 3 else ...
        np.testing.assert_allclose(found[real], expected[real], atol=1e-4)


@pytest.mark.parametrize("family", UNLIKE_BERT)
def test_removing_heads_that_do_nothing_changes_nothing(family):
    model = imported(family, head="TokenClassification").model
    for block in model.blocks[::2]:
        block.output.weight[:, 16:48] = 0
    pruned = prune(model, BATCHES, Prune(heads=0.5), model.architecture, None)
    assert [layer.heads for layer in pruned.architecture.layers] == [2, 2]
    torch.testing.assert_close(pruned(**BATCHES[0]), model(**BATCHES[0]), atol=2e-3, rtol=0)


@pytest.mark.parametrize("family", UNLIKE_BERT)
def test_narrowing_by_one_channel_changes_little(family):
    model = imported(family, head="").model
    narrowed = narrow(model, choose_basis(model, measure(model, BATCHES), 63), BATCHES)
    found, expected = narrowed(**BATCHES[0]), model(**BATCHES[0])
    assert (found - expected).norm() < 0.25 * (expected - expected.mean(0)).norm()


@pytest.mark.parametrize(("family", "head"), [("albert", "SequenceClassification"), ("bert", "MaskedLM")])
def test_shared_weights_are_stored_once(family, head, tmp_path):
    source = toys.random_model(
        family, head=head, vocab_size=4000 if head == "MaskedLM" else 700, max_position_embeddings=64
    )
    unique = sum(weight.numel() for weight in source.parameters())
    float_bundle = compress.export(source, tokenizer=toys.tokenizer(), out=tmp_path / "float")
    bundle = compress.quantize(float_bundle, out=tmp_path / "int8")
    assert float_bundle.model.parameters < 1.05 * unique
    assert bundle.model.parameters < 1.1 * unique
    assert bundle.model.precision == "int8-dynamic"

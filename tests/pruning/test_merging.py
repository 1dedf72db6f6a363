import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import compress
from compress.errors import InputError
from compress.exporting.graphs import start
from compress.exporting.torch_onnx import trace
from compress.model.architecture import Architecture, LayerSize, Patching
from compress.model.transformer import Transformer
from compress.pruning.tokens import merged_like, with_merging
from compress.quantization.pinning import pinned


def seeing(layers, side=32):
    torch.manual_seed(0)
    sizes = Architecture(
        vocabulary=192,
        patching=Patching(height=side, width=side, patch=8, leading=1),
        positions=1 + (side // 8) ** 2,
        layers=(LayerSize(heads=2, ffn=32),) * layers,
        **{"segments": 0, "word_size": 32, "hidden": 32, "head_size": 16, "outputs": 3},
        **{"activation": "gelu", "norm_epsilon": 1e-5, "pre_norm": True, "embedding_norm": "read"},
    )
    return Transformer(sizes).requires_grad_(False)


def inputs(model, pixels):
    return {"input_ids": pixels, "attention_mask": torch.ones(len(pixels), model.architecture.positions)}


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 7), st.sampled_from([16, 24, 40]), st.floats(0, 0.99))
def test_merging_equal_tokens_changes_nothing(layers, side, fraction):
    model = seeing(layers, side)
    model.embeddings.positions.weight[1:] = 0
    plain = inputs(model, torch.full((1, side, side, 3), 200, dtype=torch.uint8))
    merged = merged_like(model, with_merging(model.architecture, fraction))
    assert merged.mergers or fraction < 0.4
    torch.testing.assert_close(merged(**plain), model(**plain), atol=1e-4, rtol=0)


def test_the_fused_graph_merges_each_image_as_torch_does_alone():
    model = seeing(6)
    merged = merged_like(model, with_merging(model.architecture, 0.6))
    assert [layer.tokens for layer in merged.architecture.layers] == [None, None, 12, None, 7, None]
    pixels = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8)
    axes = {name: {0: torch.export.Dim("batch")} for name in ("input_ids", "attention_mask")}
    traced = trace(merged, inputs(model, pixels[:2]), ["logits"], True, axes)
    found = start(traced).run(arrays := {name: x.numpy() for name, x in inputs(model, pixels).items()})["logits"]
    np.testing.assert_allclose(found, torch.cat([merged(**inputs(model, x[None])) for x in pixels]), atol=1e-4)
    assert not np.allclose(found, model(**inputs(model, pixels)), atol=1e-3)

    copy, (told,) = pinned(traced, [arrays])
    np.testing.assert_allclose(start(copy).run(told)["logits"], found, atol=1e-5)
    others = {name: np.roll(x, 1, 0) for name, x in told.items() if name.endswith(".given")}
    assert not np.allclose(start(copy).run(told | others)["logits"], found, atol=1e-3)


def test_a_model_of_text_has_no_tokens_to_merge(model, train, tmp_path):
    with pytest.raises(InputError, match="model of images"):
        compress.prune(model, train, merge=0.5, out=tmp_path / "out")

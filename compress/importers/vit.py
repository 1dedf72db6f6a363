"""ViT, DeiT and DINOv2: pre-norm encoders of an image's patches. `config.image` is how images are prepared."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from compress.importers.family import Family, HeadNames, Weights, activation, read_through, renamed
from compress.model.architecture import LayerSize, Patching

_MATRICES = {
    **{f"attention.{our}": f"attention.{our[0]}_proj" for our in ("query", "key", "value", "output")},
    **{"feed_forward.expand": "mlp.fc1", "feed_forward.output": "mlp.fc2"},
}
_GATED = {
    "feed_forward.expand": "mlp.gate_proj",
    "feed_forward.gate": "mlp.up_proj",
    "feed_forward.output": "mlp.down_proj",
}
_LEADING = ("embeddings.cls_token", "embeddings.distillation_token")


def sizes(config: Any) -> dict[str, Any]:
    (height, width), side, hidden = config.image["crop"], config.patch_size, config.hidden_size
    patching = Patching(height=height, width=width, patch=side, leading=2 if config.model_type == "deit" else 1)
    ffn = int(hidden * config.mlp_ratio) if hasattr(config, "mlp_ratio") else config.intermediate_size
    gated = getattr(config, "use_swiglu_ffn", False)
    size = LayerSize(heads=config.num_attention_heads, ffn=(ffn * 2 // 3 + 7) // 8 * 8 if gated else ffn)
    return {
        **{"vocabulary": 3 * side**2, "patching": patching, "segments": 0, "word_size": hidden, "hidden": hidden},
        **{"pre_norm": True, "embedding_norm": "read", "norm_epsilon": config.layer_norm_eps, "gated": gated},
        "positions": patching.leading + height // side * (width // side),
        "head_size": hidden // config.num_attention_heads,
        "layers": [size] * config.num_hidden_layers,
        "activation": "silu" if gated else activation(config.hidden_act),
    }


def _embeddings(theirs: Weights, config: Any) -> Weights:
    kernel, bias = (theirs[f"embeddings.patch_embeddings.projection.{kind}"] for kind in ("weight", "bias"))
    leading = torch.cat([theirs[name][0] for name in _LEADING if name in theirs])
    return folded(kernel, bias, leading, theirs["embeddings.position_embeddings"][0], config)


def folded(kernel: Tensor, bias: Tensor, leading: Tensor, positions: Tensor, config: Any) -> Weights:
    """Our patches run from -1 to 1. Their own normalising, their bias and their leading tokens all fold in."""
    black, white = (torch.tensor(config.image[name])[:, None, None] for name in ("black", "white"))
    first, grid = positions.tensor_split([len(leading)])
    grid = _stretched(grid, [side // config.patch_size for side in config.image["crop"]])
    return {
        "embeddings.words.weight": (kernel * (white - black) / 2).permute(2, 3, 1, 0).flatten(0, 2),
        "embeddings.positions.weight": torch.cat(
            [first + leading, grid + bias + (kernel * (white + black) / 2).sum((1, 2, 3))]
        ),
    }


def _stretched(grid: Tensor, shape: list[int]) -> Tensor:
    if len(grid) == shape[0] * shape[1]:
        return grid
    square = grid.T.unflatten(1, (round(len(grid) ** 0.5), -1))
    return functional.interpolate(square[None], shape, mode="bicubic")[0].flatten(1).T


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    norms = {"attention": "layers.{}.layernorm_before", "feed_forward": "layers.{}.layernorm_after"}
    ours |= _embeddings(theirs, config) | renamed(theirs, read_through(norms, config.num_hidden_layers, "layernorm"))


def _adjust_dinov2(ours: Weights, theirs: Weights, config: Any) -> None:
    norms = {"attention": "encoder.layer.{}.norm1", "feed_forward": "encoder.layer.{}.norm2"}
    ours |= _embeddings(theirs, config) | renamed(theirs, read_through(norms, config.num_hidden_layers, "layernorm"))
    for layer in range(config.num_hidden_layers):
        ours |= renamed(theirs, {f"layers.{layer}.{our}": f"encoder.layer.{layer}.{x}" for our, x in _GATED.items()})
        for number, block in enumerate(norms, 1):
            scale = theirs[f"encoder.layer.{layer}.layer_scale{number}.lambda1"]
            ours[f"layers.{layer}.{block}.output.weight"] *= scale[:, None]
            ours[f"layers.{layer}.{block}.output.bias"] *= scale


VIT = Family(
    sizes,
    {f"layers.{{}}.{our}": f"layers.{{}}.{their}" for our, their in _MATRICES.items()},
    lambda config: {"ImageClassification": HeadNames("classifier", pooling="first")},
    _adjust,
)
DINOV2 = Family(
    sizes,
    {f"layers.{{}}.{our}": f"encoder.layer.{{}}.{their}" for our, their in _MATRICES.items()},
    lambda config: {},
    _adjust_dinov2,
)

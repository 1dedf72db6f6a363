"""GPT-2: a pre-norm decoder with learned positions, whose matrices are stored transposed."""

from typing import Any

from compress.importers.family import WORD_HEAD, Family, Weights, activation, common_sizes, read_through, renamed, split
from compress.model.architecture import LayerSize


def _sizes(config: Any) -> dict[str, Any]:
    layers = [LayerSize(heads=config.n_head, ffn=config.n_inner or 4 * config.n_embd)] * config.n_layer
    own = {"activation": activation(config.activation_function), "norm_epsilon": config.layer_norm_epsilon}
    return common_sizes(config) | own | {"layers": layers, "segments": 0, "pre_norm": True, "embedding_norm": "read"}


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    ours |= renamed(
        theirs, read_through({"attention": "h.{}.ln_1", "feed_forward": "h.{}.ln_2"}, config.n_layer, "ln_f")
    )
    for name in [name for name, weight in ours.items() if name.startswith("layers.") and weight.ndim == 2]:
        ours[name] = ours[name].T
    for layer in range(config.n_layer):
        split(ours, f"layers.{layer}.attention", ["query", "key", "value"])


GPT2 = Family(
    _sizes,
    {
        "embeddings.words": "wte",
        "embeddings.positions": "wpe",
        "layers.{}.attention.joined": "h.{}.attn.c_attn",
        "layers.{}.attention.output": "h.{}.attn.c_proj",
        "layers.{}.feed_forward.expand": "h.{}.mlp.c_fc",
        "layers.{}.feed_forward.output": "h.{}.mlp.c_proj",
    },
    lambda config: {"CausalLM": WORD_HEAD},
    _adjust,
)

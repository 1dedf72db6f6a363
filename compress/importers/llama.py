"""Llama and its kin, such as SmolLM2, Qwen2 and Mistral: rotary positions, grouped queries and a gated block."""

from typing import Any

import torch

from compress.importers.family import WORD_HEAD, Family, Weights, activation, common_sizes, read_through, renamed
from compress.model.architecture import LayerSize

# A bundle holds a row of rotations for each position.
MOST_POSITIONS = 16_384
_NORMS = {"attention": "layers.{}.input_layernorm", "feed_forward": "layers.{}.post_attention_layernorm"}


def _sizes(config: Any) -> dict[str, Any]:
    heads, base = config.num_key_value_heads, config.rope_parameters["rope_theta"]
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    # Within one window, sliding attention is the same as full attention.
    window = getattr(config, "sliding_window", None) or MOST_POSITIONS
    return common_sizes(config) | {
        **{"learned_positions": False, "gated": True, "pre_norm": True, "norm": "rms", "embedding_norm": "read"},
        "positions": min(config.max_position_embeddings, window, MOST_POSITIONS),
        "rotary_stretch": _stretch(config, base, head_size),
        "head_size": head_size,
        "group": config.num_attention_heads // heads,
        "layers": [LayerSize(heads=heads, ffn=config.intermediate_size, rotary_base=base)] * config.num_hidden_layers,
        "activation": activation(config.hidden_act),
        "norm_epsilon": config.rms_norm_eps,
    }


def _stretch(config: Any, base: float, head_size: int) -> list[float] | None:
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    if (kind := config.rope_parameters["rope_type"]) == "default":
        return None
    frequencies, _ = ROPE_INIT_FUNCTIONS[kind](config, torch.device("cpu"))
    return (base ** -(torch.arange(0, head_size, 2).double() / head_size) / frequencies).tolist()


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    ours |= renamed(theirs, read_through(_NORMS, config.num_hidden_layers, "norm"))


LLAMA = Family(
    _sizes,
    {
        "embeddings.words": "embed_tokens",
        "layers.{}.attention.query": "layers.{}.self_attn.q_proj",
        "layers.{}.attention.key": "layers.{}.self_attn.k_proj",
        "layers.{}.attention.value": "layers.{}.self_attn.v_proj",
        "layers.{}.attention.output": "layers.{}.self_attn.o_proj",
        "layers.{}.feed_forward.expand": "layers.{}.mlp.gate_proj",
        "layers.{}.feed_forward.gate": "layers.{}.mlp.up_proj",
        "layers.{}.feed_forward.output": "layers.{}.mlp.down_proj",
    },
    lambda config: {"CausalLM": WORD_HEAD},
    _adjust,
)

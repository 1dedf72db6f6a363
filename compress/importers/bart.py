"""BART and Marian: a post-norm encoder and decoder. Marian has no norm on its embeddings."""

from typing import Any

from compress.importers.family import WORD_HEAD, Family, Weights, activation
from compress.model.architecture import LayerSize

_ATTENTION = {"query": ".q_proj", "key": ".k_proj", "value": ".v_proj", "output": ".out_proj", "norm": "_layer_norm"}
_STACK = {
    "embeddings.words": "embed_tokens",
    "embeddings.positions": "embed_positions",
    "embeddings.norm": "layernorm_embedding",
    **{f"layers.{{}}.attention.{our}": f"layers.{{}}.self_attn{their}" for our, their in _ATTENTION.items()},
    **{f"layers.{{}}.cross_attention.{our}": f"layers.{{}}.encoder_attn{their}" for our, their in _ATTENTION.items()},
    "layers.{}.feed_forward.expand": "layers.{}.fc1",
    "layers.{}.feed_forward.output": "layers.{}.fc2",
    "layers.{}.feed_forward.norm": "layers.{}.final_layer_norm",
}


def stack_sizes(config: Any, side: str) -> dict[str, Any]:
    heads, ffn, layers = (getattr(config, f"{side}_{name}") for name in ("attention_heads", "ffn_dim", "layers"))
    return {
        **{"vocabulary": config.vocab_size, "segments": 0, "word_size": config.d_model, "hidden": config.d_model},
        "head_size": config.d_model // heads,
        "layers": [LayerSize(heads=heads, ffn=ffn, cross_heads=heads if side == "decoder" else None)] * layers,
        "activation": activation(config.activation_function),
        "norm_epsilon": 1e-5,
    }


def _sizes(config: Any) -> dict[str, Any]:
    own = {
        "positions": config.max_position_embeddings,
        "embedding_norm": "none" if config.model_type == "marian" else "applied",
    }
    return (
        stack_sizes(config, "decoder") | own | {"encoder": stack_sizes(config, "encoder") | own | {"pooling": "none"}}
    )


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    for name in ("embeddings.positions.weight", "encoder.embeddings.positions.weight"):
        # BART's first two rows are never read.
        ours[name] = ours[name][-config.max_position_embeddings :].clone()
    if config.scale_embedding:
        # The head shares the scaled table, so the norm that it reads undoes the scale.
        for name in ("embeddings.words.weight", "encoder.embeddings.words.weight", "head.output.weight"):
            ours[name] *= config.d_model**0.5
        for kind in ("weight", "bias"):
            ours[f"layers.{config.decoder_layers - 1}.feed_forward.norm.{kind}"] /= config.d_model**0.5


BART = Family(
    _sizes,
    {
        **{our: f"decoder.{their}" for our, their in _STACK.items()},
        **{f"encoder.{our}": f"encoder.{their}" for our, their in _STACK.items()},
    },
    lambda config: {"Seq2SeqLM": WORD_HEAD._replace(bias="final_logits_bias")},
    _adjust,
)

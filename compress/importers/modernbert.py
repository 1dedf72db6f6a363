"""ModernBERT: pre-norm, with rotary positions, a gated feed-forward block, and local attention in most layers."""

from typing import Any

from compress.importers.family import Family, HeadNames, Weights, activation, common_sizes, renamed, split
from compress.model.architecture import LayerSize


def _sizes(config: Any) -> dict[str, Any]:
    layers = [
        LayerSize(
            heads=config.num_attention_heads,
            ffn=config.intermediate_size,
            rotary_base=config.rope_parameters[kind]["rope_theta"],
            reach=config.sliding_window if kind == "sliding_attention" else None,
        )
        for kind in config.layer_types
    ]
    switches = {"learned_positions": False, "segments": 0, "gated": True, "pre_norm": True}
    own = {"layers": layers, "activation": activation(config.hidden_activation), "norm_epsilon": config.norm_eps}
    return common_sizes(config) | switches | own


def _heads(config: Any) -> dict[str, HeadNames]:
    head = HeadNames("classifier", "head.dense", config.classifier_activation, "head.norm")
    return {
        "SequenceClassification": head._replace(pooling="mean" if config.classifier_pooling == "mean" else None),
        "TokenClassification": head,
        "QuestionAnswering": head,
        "MaskedLM": head._replace(output="decoder"),
    }


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    for layer in range(config.num_hidden_layers):
        following = f"layers.{layer + 1}.attn_norm" if layer + 1 < config.num_hidden_layers else "final_norm"
        ours |= renamed(theirs, {f"layers.{layer}.feed_forward.norm": following})
        split(ours, f"layers.{layer}.attention", ["query", "key", "value"])
        split(ours, f"layers.{layer}.feed_forward", ["expand", "gate"])


MODERNBERT = Family(
    _sizes,
    {
        "embeddings.words": "embeddings.tok_embeddings",
        "embeddings.norm": "embeddings.norm",
        "layers.{}.attention.joined": "layers.{}.attn.Wqkv",
        "layers.{}.feed_forward.joined": "layers.{}.mlp.Wi",
        "layers.{}.attention.output": "layers.{}.attn.Wo",
        "layers.{}.attention.norm": "layers.{}.mlp_norm",
        "layers.{}.feed_forward.output": "layers.{}.mlp.Wo",
    },
    _heads,
    _adjust,
)

"""DistilBERT."""

from typing import Any

from compress.importers.family import PLAIN_HEADS, Family, HeadNames, activation, common_sizes
from compress.model.architecture import LayerSize


def _sizes(config: Any) -> dict[str, Any]:
    layers = [LayerSize(heads=config.n_heads, ffn=config.hidden_dim)] * config.n_layers
    own = {"segments": 0, "layers": layers, "activation": activation(config.activation), "norm_epsilon": 1e-12}
    return common_sizes(config) | own


def _heads(config: Any) -> dict[str, HeadNames]:
    return PLAIN_HEADS | {
        "SequenceClassification": HeadNames("classifier", "pre_classifier", "relu"),
        "MaskedLM": HeadNames("vocab_projector", "vocab_transform", config.activation, "vocab_layer_norm"),
    }


DISTILBERT = Family(
    _sizes,
    {
        "embeddings.words": "embeddings.word_embeddings",
        "embeddings.positions": "embeddings.position_embeddings",
        "embeddings.norm": "embeddings.LayerNorm",
        "layers.{}.attention.query": "transformer.layer.{}.attention.q_lin",
        "layers.{}.attention.key": "transformer.layer.{}.attention.k_lin",
        "layers.{}.attention.value": "transformer.layer.{}.attention.v_lin",
        "layers.{}.attention.output": "transformer.layer.{}.attention.out_lin",
        "layers.{}.attention.norm": "transformer.layer.{}.sa_layer_norm",
        "layers.{}.feed_forward.expand": "transformer.layer.{}.ffn.lin1",
        "layers.{}.feed_forward.output": "transformer.layer.{}.ffn.lin2",
        "layers.{}.feed_forward.norm": "transformer.layer.{}.output_layer_norm",
    },
    _heads,
)

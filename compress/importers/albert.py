"""ALBERT: one layer, used over and over. Each use gets a copy, so that each can be pruned on its own."""

from typing import Any

from compress.importers import bert
from compress.importers.family import PLAIN_HEADS, Family, HeadNames, bert_sizes

_LAYER = {
    "attention.query": "attention.query",
    "attention.key": "attention.key",
    "attention.value": "attention.value",
    "attention.output": "attention.dense",
    "attention.norm": "attention.LayerNorm",
    "feed_forward.expand": "ffn",
    "feed_forward.output": "ffn_output",
    "feed_forward.norm": "full_layer_layer_norm",
}


def _heads(config: Any) -> dict[str, HeadNames]:
    return PLAIN_HEADS | {
        "SequenceClassification": HeadNames("classifier", "albert.pooler", "tanh"),
        "MaskedLM": HeadNames("predictions.decoder", "predictions.dense", config.hidden_act, "predictions.LayerNorm"),
    }


ALBERT = Family(
    lambda config: bert_sizes(config) | {"embedding_size": config.embedding_size},
    bert.MODULES
    | {"embeddings.widen": "encoder.embedding_hidden_mapping_in"}
    | {f"layers.{{}}.{our}": f"encoder.albert_layer_groups.0.albert_layers.0.{their}" for our, their in _LAYER.items()},
    _heads,
)

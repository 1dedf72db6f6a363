"""BERT, and the models that share its layout, such as MiniLM and TinyBERT."""

from typing import Any

from compress.importers.family import PLAIN_HEADS, Family, HeadNames, bert_sizes

MODULES = {
    "embeddings.words": "embeddings.word_embeddings",
    "embeddings.positions": "embeddings.position_embeddings",
    "embeddings.segments": "embeddings.token_type_embeddings",
    "embeddings.norm": "embeddings.LayerNorm",
    "layers.{}.attention.query": "encoder.layer.{}.attention.self.query",
    "layers.{}.attention.key": "encoder.layer.{}.attention.self.key",
    "layers.{}.attention.value": "encoder.layer.{}.attention.self.value",
    "layers.{}.attention.output": "encoder.layer.{}.attention.output.dense",
    "layers.{}.attention.norm": "encoder.layer.{}.attention.output.LayerNorm",
    "layers.{}.feed_forward.expand": "encoder.layer.{}.intermediate.dense",
    "layers.{}.feed_forward.output": "encoder.layer.{}.output.dense",
    "layers.{}.feed_forward.norm": "encoder.layer.{}.output.LayerNorm",
}


def heads(config: Any) -> dict[str, HeadNames]:
    dense, norm = "cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm"
    return PLAIN_HEADS | {
        "SequenceClassification": HeadNames("classifier", "bert.pooler.dense", "tanh"),
        "MaskedLM": HeadNames("cls.predictions.decoder", dense, config.hidden_act, norm),
    }


BERT = Family(bert_sizes, MODULES, heads)

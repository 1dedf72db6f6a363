"""BERT, and the models that share its layout, such as MiniLM and TinyBERT."""

from typing import Any

from compress.importers.family import Family, activation
from compress.model.architecture import Architecture, LayerSize


def _architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        segments=config.type_vocab_size,
        word_size=config.hidden_size,
        hidden=config.hidden_size,
        head_size=config.hidden_size // config.num_attention_heads,
        layers=(LayerSize(heads=config.num_attention_heads, ffn=config.intermediate_size),) * config.num_hidden_layers,
        activation=activation(config.hidden_act),
        norm_epsilon=config.layer_norm_eps,
        pooler_size=config.hidden_size,
        pooler_activation="tanh",
        outputs=config.num_labels,
    )


BERT = Family(
    _architecture,
    {
        "embeddings.words": "bert.embeddings.word_embeddings",
        "embeddings.positions": "bert.embeddings.position_embeddings",
        "embeddings.segments": "bert.embeddings.token_type_embeddings",
        "embeddings.norm": "bert.embeddings.LayerNorm",
        "layers.{}.attention.query": "bert.encoder.layer.{}.attention.self.query",
        "layers.{}.attention.key": "bert.encoder.layer.{}.attention.self.key",
        "layers.{}.attention.value": "bert.encoder.layer.{}.attention.self.value",
        "layers.{}.attention.output": "bert.encoder.layer.{}.attention.output.dense",
        "layers.{}.attention.norm": "bert.encoder.layer.{}.attention.output.LayerNorm",
        "layers.{}.feed_forward.expand": "bert.encoder.layer.{}.intermediate.dense",
        "layers.{}.feed_forward.output": "bert.encoder.layer.{}.output.dense",
        "layers.{}.feed_forward.norm": "bert.encoder.layer.{}.output.LayerNorm",
        "head.pooler": "bert.pooler.dense",
        "head.output": "classifier",
    },
)

"""DistilBERT."""

from typing import Any

from compress.importers.family import Family, activation
from compress.model.architecture import Architecture, LayerSize


def _architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        segments=0,
        word_size=config.dim,
        hidden=config.dim,
        head_size=config.dim // config.n_heads,
        layers=(LayerSize(heads=config.n_heads, ffn=config.hidden_dim),) * config.n_layers,
        activation=activation(config.activation),
        norm_epsilon=1e-12,
        pooler_size=config.dim,
        pooler_activation="relu",
        outputs=config.num_labels,
    )


DISTILBERT = Family(
    _architecture,
    {
        "embeddings.words": "distilbert.embeddings.word_embeddings",
        "embeddings.positions": "distilbert.embeddings.position_embeddings",
        "embeddings.norm": "distilbert.embeddings.LayerNorm",
        "layers.{}.attention.query": "distilbert.transformer.layer.{}.attention.q_lin",
        "layers.{}.attention.key": "distilbert.transformer.layer.{}.attention.k_lin",
        "layers.{}.attention.value": "distilbert.transformer.layer.{}.attention.v_lin",
        "layers.{}.attention.output": "distilbert.transformer.layer.{}.attention.out_lin",
        "layers.{}.attention.norm": "distilbert.transformer.layer.{}.sa_layer_norm",
        "layers.{}.feed_forward.expand": "distilbert.transformer.layer.{}.ffn.lin1",
        "layers.{}.feed_forward.output": "distilbert.transformer.layer.{}.ffn.lin2",
        "layers.{}.feed_forward.norm": "distilbert.transformer.layer.{}.output_layer_norm",
        "head.pooler": "pre_classifier",
        "head.output": "classifier",
    },
)

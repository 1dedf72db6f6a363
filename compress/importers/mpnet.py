"""MPNet: RoBERTa, with a bias on attention for each distance."""

from typing import Any

from compress.importers import bert, roberta
from compress.importers.family import Family, Weights
from compress.model.architecture import Relative

_ATTENTION = {"query": "attn.q", "key": "attn.k", "value": "attn.v", "output": "attn.o", "norm": "LayerNorm"}


def _sizes(config: Any) -> dict[str, Any]:
    relative = Relative(kind="bias", buckets=config.relative_attention_num_buckets, farthest=128)
    return roberta.sizes(config) | {"segments": 0, "relative": relative}


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    roberta.count_from_zero(ours, theirs, config)
    # Each layer gets its own copy of the shared table, as each will lose other heads.
    for layer in range(config.num_hidden_layers):
        ours[f"layers.{layer}.attention.positions.biases.weight"] = theirs[
            "encoder.relative_attention_bias.weight"
        ].clone()


MPNET = Family(
    _sizes,
    bert.MODULES | {f"layers.{{}}.attention.{a}": f"encoder.layer.{{}}.attention.{b}" for a, b in _ATTENTION.items()},
    roberta.heads,
    _adjust,
)

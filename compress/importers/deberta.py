"""DeBERTa-v2 and v3: BERT, with queries and keys for each distance."""

from typing import Any

import torch
from torch.nn import functional

from compress.importers import bert
from compress.importers.family import Family, HeadNames, Weights, bert_sizes
from compress.model.architecture import Relative

_READER = "encoder.layer.{}.attention.self.{}_proj"


def _sizes(config: Any) -> dict[str, Any]:
    farthest = config.max_relative_positions if config.max_relative_positions > 0 else config.max_position_embeddings
    side = getattr(config, "position_buckets", -1)
    relative = Relative(
        kind="disentangled", buckets=2 * (side if side > 0 else farthest), farthest=farthest if side > 0 else None
    )
    switches = {
        "learned_positions": config.position_biased_input,
        "relative": relative if config.relative_attention else None,
    }
    return bert_sizes(config) | switches


def _heads(config: Any) -> dict[str, HeadNames]:
    classifier = HeadNames("classifier", "pooler.dense", config.pooler_hidden_act)
    return bert.heads(config) | {"SequenceClassification": classifier}


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    """Multiply out each layer's tables, and fold its extra scale into the queries."""
    kinds = config.pos_att_type or []
    scale = (1 + len(kinds)) ** -0.5
    for layer in range(config.num_hidden_layers):
        attention = f"layers.{layer}.attention"
        for kind in ("weight", "bias"):
            ours[f"{attention}.query.{kind}"] *= scale
        if config.relative_attention:
            keys, queries = (_table(theirs, config, layer, reader) for reader in ("key", "query"))
            ours[f"{attention}.positions.keys.weight"] = keys * ("c2p" in kinds)
            ours[f"{attention}.positions.queries.weight"] = queries * ("p2c" in kinds) * scale


def _table(theirs: Weights, config: Any, layer: int, reader: str) -> torch.Tensor:
    table = theirs["encoder.rel_embeddings.weight"]
    if "encoder.LayerNorm.weight" in theirs:
        gain, bias = theirs["encoder.LayerNorm.weight"], theirs["encoder.LayerNorm.bias"]
        table = functional.layer_norm(table, gain.shape, gain, bias, config.layer_norm_eps)
    names = [_READER.format(layer, name) for name in (f"pos_{reader}", reader)]
    linear = next(name for name in names if f"{name}.weight" in theirs)
    return functional.linear(table, theirs[f"{linear}.weight"], theirs[f"{linear}.bias"])


DEBERTA = Family(
    _sizes,
    bert.MODULES | {f"layers.{{}}.attention.{name}": _READER.format("{}", name) for name in ("query", "key", "value")},
    _heads,
    _adjust,
)

"""RoBERTa, XLM-R and CamemBERT: BERT, with positions that count from just past the padding token's id."""

from typing import Any

from compress.importers import bert
from compress.importers.family import PLAIN_HEADS, Family, HeadNames, Weights, bert_sizes


def sizes(config: Any) -> dict[str, Any]:
    return bert_sizes(config) | {"positions": config.max_position_embeddings - config.pad_token_id - 1}


def heads(config: Any) -> dict[str, HeadNames]:
    return PLAIN_HEADS | {
        "SequenceClassification": HeadNames("classifier.out_proj", "classifier.dense", "tanh"),
        "MaskedLM": HeadNames("lm_head.decoder", "lm_head.dense", "gelu", "lm_head.layer_norm"),
    }


def count_from_zero(ours: Weights, theirs: Weights, config: Any) -> None:
    ours["embeddings.positions.weight"] = ours["embeddings.positions.weight"][config.pad_token_id + 1 :].clone()


ROBERTA = Family(sizes, bert.MODULES, heads, count_from_zero)

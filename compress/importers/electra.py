"""ELECTRA: BERT, with embeddings that may be narrower than its layers."""

from typing import Any

from compress.importers import bert
from compress.importers.family import PLAIN_HEADS, Family, HeadNames, bert_sizes


def _heads(config: Any) -> dict[str, HeadNames]:
    dense, norm = "generator_predictions.dense", "generator_predictions.LayerNorm"
    return PLAIN_HEADS | {
        "SequenceClassification": HeadNames("classifier.out_proj", "classifier.dense", "gelu"),
        "MaskedLM": HeadNames("generator_lm_head", dense, "gelu", norm),
    }


ELECTRA = Family(bert_sizes, bert.MODULES | {"embeddings.widen": "embeddings_project"}, _heads)

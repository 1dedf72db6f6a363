"""From a live transformers model to a checkpoint that provably computes the same."""

from copy import deepcopy
from typing import Any

import torch

from compress.errors import InputError
from compress.importers.bert import BERT
from compress.importers.distilbert import DISTILBERT
from compress.importers.family import Family
from compress.model.building import build
from compress.model.checkpoint import Checkpoint
from compress.model.transformer import Transformer
from compress.tasks import Interface
from edge_runtime import TextClassifier

FAMILIES = {"bert": BERT, "distilbert": DISTILBERT}
TOLERANCE = 1e-3


def family_of(config: Any, name: str) -> Family:
    if config.model_type not in FAMILIES:
        raise InputError(f"{name} is a {config.model_type} model. The supported families are {', '.join(FAMILIES)}.")
    return FAMILIES[config.model_type]


def interface_of(config: Any, tokenizer: Any, name: str) -> Interface:
    if config.num_labels == 1 or config.problem_type not in (None, "single_label_classification"):
        raise InputError(f"{name} does regression or multi-label classification. It must pick one label for a text.")
    if len(tokenizer) <= len(tokenizer.all_special_tokens) or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{name} has no tokenizer. Save one beside the model with tokenizer.save_pretrained().")
    if len(tokenizer) > config.vocab_size:
        raise InputError(f"The tokenizer of {name} has {len(tokenizer)} tokens, but the model {config.vocab_size}.")
    if tokenizer.truncation_side != "right":
        raise InputError(f"The tokenizer of {name} cuts long texts on the left, which is not supported.")
    backend = deepcopy(tokenizer.backend_tokenizer)
    backend.no_padding()
    backend.no_truncation()
    labels = tuple(str(config.id2label[index]) for index in range(config.num_labels))
    max_length = int(min(tokenizer.model_max_length, config.max_position_embeddings))
    return Interface(TextClassifier.task, labels, backend.to_str(), max_length)


def convert(source: Any, tokenizer: Any, name: str) -> Checkpoint:
    """Return a checkpoint equal to `source`, which is left as it was."""
    family = family_of(source.config, name)
    architecture = family.architecture(source.config)
    interface = interface_of(source.config, tokenizer, name)
    weights = family.weights(source.state_dict(), len(architecture.layers))
    if "head.output.weight" not in weights or "head.pooler.weight" not in weights:
        raise InputError(f"{name} has no text classification head. Give a model for sequence classification.")
    model = build(architecture, weights)
    if source.training or source.dtype != torch.float32 or source.device.type != "cpu":
        source = deepcopy(source).to("cpu", torch.float32).eval()
    _prove_equal(model, source, name)
    return Checkpoint(model, interface)


@torch.no_grad()
def _prove_equal(ours: Transformer, theirs: Any, name: str) -> None:
    sizes = ours.architecture
    generator = torch.Generator().manual_seed(0)
    length = min(24, sizes.positions)
    batch = {
        "input_ids": torch.randint(sizes.vocabulary, (3, length), generator=generator),
        "attention_mask": (torch.arange(length) < torch.tensor([[length], [length // 2], [2]])).long(),
    }
    if sizes.segments:
        batch["token_type_ids"] = torch.randint(sizes.segments, (3, length), generator=generator)
    expected = theirs(**batch, return_dict=True).logits
    if not expected.isfinite().all():
        raise InputError(f"{name} gives NaN or infinite outputs. Its weights are damaged, or its training diverged.")
    gap = (ours(**batch) - expected).abs().max().item()
    if not gap <= TOLERANCE:
        raise InputError(
            f"{name} uses a feature that the importer lacks: the imported model's logits differ from it by {gap:.2g}."
        )

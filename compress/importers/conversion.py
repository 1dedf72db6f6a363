"""From a live transformers model to a checkpoint that provably computes the same."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from compress.errors import InputError, first_line
from compress.importers import (
    albert,
    bart,
    bert,
    deberta,
    distilbert,
    electra,
    gpt2,
    llama,
    modernbert,
    mpnet,
    roberta,
    t5,
)
from compress.importers.decoding import generation_settings
from compress.importers.family import Family, Weights, activation, renamed, with_biases
from compress.importers.interfaces import head_of, interface_of, own_task
from compress.importers.sentence_models import SentenceModel
from compress.model.architecture import Architecture
from compress.model.building import build, tied_tables
from compress.model.checkpoint import Checkpoint
from compress.model.transformer import Transformer
from compress.tasks import TASKS

FAMILIES = {
    "albert": albert.ALBERT,
    "bart": bart.BART,
    "bert": bert.BERT,
    "camembert": roberta.ROBERTA,
    "deberta-v2": deberta.DEBERTA,
    "distilbert": distilbert.DISTILBERT,
    "electra": electra.ELECTRA,
    "gpt2": gpt2.GPT2,
    "llama": llama.LLAMA,
    "marian": bart.BART,
    "mistral": llama.LLAMA,
    "modernbert": modernbert.MODERNBERT,
    "mpnet": mpnet.MPNET,
    "qwen2": llama.LLAMA,
    "roberta": roberta.ROBERTA,
    "t5": t5.T5,
    "xlm-roberta": roberta.ROBERTA,
}
TOLERANCE = 1e-3
_USUAL_POOLING = {"SequenceClassification": "first", "MaskedLM": "focus"}


def family_of(config: Any, name: str) -> Family:
    if config.model_type not in FAMILIES:
        raise InputError(f"{name} is a {config.model_type} model. The supported families are {', '.join(FAMILIES)}.")
    return FAMILIES[config.model_type]


def convert(
    source: Any, tokenizer: Any, name: str, task: str | None = None, sentence: SentenceModel | None = None
) -> Checkpoint:
    """Return a checkpoint equal to `source`, which is left as it was."""
    config, family, sentence = source.config, family_of(source.config, name), sentence or SentenceModel()
    classes = [kind.__name__ for kind in type(source).__mro__ if kind.__module__.startswith("transformers.models.")]
    task = task or own_task(config, classes, sentence)
    if source.training or source.dtype != torch.float32 or source.device.type != "cpu":
        source = deepcopy(source).to("cpu", torch.float32).eval()
    sizes = family.sizes(config)
    interface = interface_of(config, tokenizer, name, task, sentence, sizes["positions"])
    if TASKS[task].kind == "vector" and not sizes.get("encoder") and "CausalLM" not in family.heads(config):
        head, switches, source = *_sentence_head(sentence), source.base_model
    else:
        head, switches = _own_head(source, family, name, task)
    weights = family.weights(source.base_model.state_dict(), config, head)
    if TASKS[task].kind == "tokens":
        interface = replace(interface, settings=generation_settings(source, tokenizer, name, sizes["positions"]))
    elif sizes.get("learned_positions", True):
        # Positions past the longest input are never read.
        sizes["positions"] = interface.max_length
        weights["embeddings.positions.weight"] = weights["embeddings.positions.weight"][: interface.max_length].clone()
    if sizes["segments"] == 1 or (sizes["segments"] and "token_type_ids" not in tokenizer.model_input_names):
        _drop_segments(sizes, weights)
    widths = {
        "pooler_size": len(head.get("head.pooler.weight", ())),
        "outputs": len(head.get("head.output.weight", ())),
    }
    architecture = Architecture(**sizes, **switches, **widths, kind=TASKS[task].kind)
    try:
        model = build(architecture, weights := with_biases(weights, architecture.norm == "layer"))
    except RuntimeError as error:
        raise InputError(f"{name} uses a feature that the importer lacks: {first_line(error)}.") from error
    model = build(architecture, weights | {table: weights[first] for table, first in tied_tables(model).items()})
    _prove_equal(model, source, name)
    if sentence.dense and architecture.kind == "vector":
        interface = replace(interface, settings={**interface.settings, "dimensions": architecture.pooler_size})
    return Checkpoint(model, interface)


def _own_head(source: Any, family: Family, name: str, task: str) -> tuple[Weights, dict[str, Any]]:
    kind = TASKS[task].head
    if (names := family.heads(source.config).get(kind)) is None:
        raise InputError(f"{name} is a {source.config.model_type} model, and {task} is not supported for those.")
    theirs = source.state_dict()
    weights = renamed(theirs, {f"head.{part}": getattr(names, part) for part in ("pooler", "norm", "output")})
    if "head.output.weight" not in weights or not any(head_of(c.__name__) == kind for c in type(source).__mro__):
        raise InputError(f"{name} has no head for {task}. Give a model that was fine-tuned for it.")
    if names.bias:
        weights["head.output.bias"] = theirs[names.bias].flatten().clone()
    pooling = names.pooling or _USUAL_POOLING.get(kind, "none")
    return weights, {
        "pooling": pooling,
        "pooler_activation": activation(names.activation),
        "pooler_norm": bool(names.norm),
    }


def _sentence_head(sentence: SentenceModel) -> tuple[Weights, dict[str, Any]]:
    weights: Weights = {}
    if sentence.dense:
        safe = sentence.dense / "model.safetensors"
        weights = (
            load_file(safe)
            if safe.exists()
            else torch.load(safe.with_name("pytorch_model.bin"), "cpu", weights_only=True)
        )
    switches = {"pooling": sentence.pooling, "pooler_activation": activation(sentence.dense_activation)}
    return renamed(weights, {"head.pooler": "linear"}), switches | {"unit_length": sentence.unit_length}


def _drop_segments(sizes: dict[str, Any], weights: Weights) -> None:
    """A model that is never told the segments adds the first one's row to every token."""
    table = "positions" if sizes.get("learned_positions", True) else "words"
    weights[f"embeddings.{table}.weight"] += weights.pop("embeddings.segments.weight")[0]
    sizes["segments"] = 0


@torch.no_grad()
def _prove_equal(ours: Transformer, theirs: Any, name: str) -> None:
    sizes = ours.architecture
    generator = torch.Generator().manual_seed(0)
    # Long enough to reach past a local window, or the distances that have exact buckets.
    exact = sizes.relative.buckets // 4 if sizes.relative else 0
    length = min(24 + max(exact, *(layer.reach or 0 for layer in sizes.layers)), sizes.positions)
    ids = torch.randint(sizes.vocabulary, (3, length), generator=generator)
    padding_id = getattr(theirs.config, "pad_token_id", None) or 0
    mask = (torch.arange(length) < torch.tensor([[length], [length // 2], [2]])).long()
    batch = {
        "input_ids": ids.masked_fill(ids == padding_id, (padding_id + 1) % sizes.vocabulary),
        "attention_mask": mask,
    }
    if sizes.segments:
        batch["token_type_ids"] = torch.randint(sizes.segments, (3, length), generator=generator)
    inputs = batch
    if sizes.encoder:
        batch = {"input_ids": ids.flip(0), "attention_mask": mask.flip(0), "source_ids": ids, "source_mask": mask}
        inputs = {"input_ids": ids, "attention_mask": mask, "decoder_input_ids": batch["input_ids"]}
    focus = torch.ones(3, 1, dtype=torch.long) if sizes.pooling == "focus" else None
    expected, found = _as_ours(theirs(**inputs, return_dict=True), ours, mask), ours(**batch, focus=focus)
    if sizes.pooling == "none":
        expected, found = expected[mask.bool()], found[mask.bool()]
    if not expected.isfinite().all():
        raise InputError(f"{name} gives NaN or infinite outputs. Its weights are damaged, or its training diverged.")
    gap = (found - expected).abs().max().item()
    if not gap <= TOLERANCE * max(expected.std().item(), 1):
        raise InputError(
            f"{name} uses a feature that the importer lacks: the imported model's logits differ from it by {gap:.2g}."
        )


def _as_ours(outputs: Any, ours: Transformer, mask: Tensor) -> Tensor:
    if ours.architecture.kind == "vector":
        return ours.head(ours.blocks[-2].needed(outputs.last_hidden_state), mask, None)
    if ours.architecture.kind == "span":
        return torch.stack([outputs.start_logits, outputs.end_logits], -1)
    return outputs.logits[:, 1] if ours.architecture.pooling == "focus" else outputs.logits

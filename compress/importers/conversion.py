"""From a live transformers model to a checkpoint that provably computes the same."""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import torch
from safetensors.torch import load_file

from compress.errors import InputError
from compress.importers import (
    albert,
    bart,
    bert,
    clip,
    deberta,
    distilbert,
    electra,
    gpt2,
    llama,
    modernbert,
    mpnet,
    roberta,
    t5,
    trocr,
    vit,
    whisper,
)
from compress.importers.family import Family, Weights, activation, renamed
from compress.importers.interfaces import classes_of, head_of, interface_for, own_task, reads_images
from compress.importers.processors import image_settings
from compress.importers.proof import proved
from compress.importers.sentence_models import SentenceModel
from compress.model.architecture import Architecture
from compress.model.checkpoint import Checkpoint
from compress.tasks import TASKS

FAMILIES = {
    "albert": albert.ALBERT,
    "bart": bart.BART,
    "bert": bert.BERT,
    "camembert": roberta.ROBERTA,
    "deberta-v2": deberta.DEBERTA,
    "deit": vit.VIT,
    "dinov2": vit.DINOV2,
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
    "vit": vit.VIT,
    "whisper": whisper.WHISPER,
    "xlm-roberta": roberta.ROBERTA,
}
IN_TWO_PARTS = ("clip", "vision-encoder-decoder")
"""These join models of two kinds, and have importers of their own. The second is TrOCR."""
IMPORTED = {*FAMILIES, *IN_TWO_PARTS}
_USUAL_POOLING = {"SequenceClassification": "first", "MaskedLM": "focus"}


def family_of(config: Any, name: str) -> Family:
    if config.model_type not in FAMILIES:
        raise InputError(
            f"{name} is a {config.model_type} model, so it cannot be pruned or trained. export, quantize, eval, bench, "
            f"check and predict take it as it is. "
            f"For every stage, the supported families are {', '.join(sorted(IMPORTED))}."
        )
    return FAMILIES[config.model_type]


def convert(
    source: Any,
    tokenizer: Any,
    name: str,
    task: str | None = None,
    sentence: SentenceModel | None = None,
    zero_shot: clip.ZeroShot = (None, None),
) -> Checkpoint:
    """Return a checkpoint equal to `source`, which is left as it was."""
    if source.training or source.dtype != torch.float32 or source.device.type != "cpu":
        source = deepcopy(source).to("cpu", torch.float32).eval()
    if source.config.model_type == "clip":
        return clip.convert(source, tokenizer, name, task, zero_shot)
    if source.config.model_type in IN_TWO_PARTS:
        return trocr.convert(source, tokenizer, name, task)
    config, family, sentence = source.config, family_of(source.config, name), sentence or SentenceModel()
    task = task or own_task(config, classes_of(source), sentence)
    if not _can_do(family, config, task):
        raise InputError(f"{name} is a {config.model_type} model, and {task} is not supported for those.")
    if reads_images(config):
        config, sentence = copy(config), SentenceModel(pooling="first")
        config.image = image_settings(tokenizer, name)
    sizes = family.sizes(config)
    interface = interface_for(source, config, tokenizer, name, task, sentence, sizes)
    if TASKS[task].kind == "vector":
        head, switches, source = *_sentence_head(sentence), source.base_model
    else:
        head, switches = _own_head(source, family, name, task)
    weights = family.weights(source.base_model.state_dict(), config, head)
    if sizes.get("learned_positions", True) and not interface.writes:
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
    model = proved(architecture, weights, source, name, getattr(config, "image", {}))
    if sentence.dense and architecture.kind == "vector":
        interface = replace(interface, settings={**interface.settings, "dimensions": architecture.pooler_size})
    return Checkpoint(model, interface)


def _can_do(family: Family, config: Any, task: str) -> bool:
    """Any encoder gives vectors, of what it reads."""
    heads, wanted = family.heads(config), TASKS[task]
    if wanted.kind != "vector":
        return wanted.head in heads
    writes = any(other.head in heads for other in TASKS.values() if other.kind == "tokens")
    return not writes and wanted.reads_files == reads_images(config)


def _own_head(source: Any, family: Family, name: str, task: str) -> tuple[Weights, dict[str, Any]]:
    kind = TASKS[task].head
    names, theirs = family.heads(source.config)[kind], source.state_dict()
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

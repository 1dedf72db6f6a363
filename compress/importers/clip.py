"""CLIP. Each tower is a model of its own, and labels in words make a classifier of the one for images."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from compress.errors import InputError
from compress.importers import vit
from compress.importers.family import Weights, bert_sizes, read_through, renamed
from compress.importers.interfaces import image_interface, text_interface
from compress.importers.processors import image_settings
from compress.importers.proof import proved
from compress.importers.sentence_models import SentenceModel
from compress.model.architecture import Architecture, LayerSize
from compress.model.building import build
from compress.model.checkpoint import Checkpoint
from compress.tasks import TASKS
from edge_runtime.zero_shot import hypotheses

TEMPLATE = "This is a photo of {}."
# CLIP's activation is SiLU on an input that is this many times larger.
QUICK_GELU = 1.702
_MATRICES = {
    **{f"attention.{our}": f"self_attn.{our[0]}_proj" for our in ("query", "key", "value")},
    **{"attention.output": "self_attn.out_proj", "feed_forward.expand": "mlp.fc1", "feed_forward.output": "mlp.fc2"},
}
_OWN_EMBEDDINGS = ("patch_embedding.weight", "class_embedding", "position_embedding.weight")
_NORMS = {"attention": "encoder.layers.{}.layer_norm1", "feed_forward": "encoder.layers.{}.layer_norm2"}


ZeroShot = tuple[Sequence[str] | None, str | None]
"""Labels, and the template that makes a caption of each."""


def convert(source: Any, processor: Any, name: str, task: str | None, zero_shot: ZeroShot) -> Checkpoint:
    labels, template = tuple(zero_shot[0] or ()), zero_shot[1] or TEMPLATE
    if not (hasattr(source, "text_model") and hasattr(processor, "image_processor")):
        raise InputError(f"{name} needs both of CLIP's towers, and its processor. For a live model, pass tokenizer=.")
    task = task or ("image-classification" if labels else "image-embeddings")
    if task not in ("embeddings", "image-embeddings", "image-classification"):
        raise InputError(f"{name} does image-embeddings, embeddings, or image-classification by --labels, not {task}.")
    if task == "embeddings":
        return _text_tower(source, processor.tokenizer, name)
    seeing = _image_tower(source, processor.image_processor, name)
    if task == "image-embeddings":
        return seeing
    if len(labels) != len(set(labels)) or len(labels) < 2:
        raise InputError(f"To classify, {name} needs two or more different labels in words: --labels cat,dog")
    try:
        captions = hypotheses(labels, template)
    except ValueError as error:
        raise InputError(str(error)) from error
    vectors = torch.from_numpy(_text_tower(source, processor.tokenizer, name).predictor()(captions))
    return _classifier(seeing, labels, vectors * source.logit_scale.detach().exp())


def _text_tower(source: Any, tokenizer: Any, name: str) -> Checkpoint:
    config, theirs = _with_silu(source.config.text_config), source.text_model.state_dict()
    sizes: dict[str, Any] = bert_sizes(config) | {"pre_norm": True, "embedding_norm": "read", "reads_forwards": True}
    tables = {"embeddings.words": "embeddings.token_embedding", "embeddings.positions": "embeddings.position_embedding"}
    weights = _layers(theirs, config, "final_layer_norm") | renamed(theirs, tables)
    interface = text_interface(config, tokenizer, name, "embeddings", SentenceModel(), sizes["positions"], {})
    model = proved(*_projected(sizes, weights, source.text_projection, "last"), source.text_model, name, {})
    return Checkpoint(model, interface.with_settings(dimensions=source.config.projection_dim))


def _image_tower(source: Any, processor: Any, name: str) -> Checkpoint:
    """Its embeddings go through two norms. An empty first layer holds the second, which the residual goes round."""
    config, tower = _with_silu(source.config.vision_config), source.vision_model
    config.image, theirs, hidden = image_settings(processor, name), tower.state_dict(), config.hidden_size
    sizes: dict[str, Any] = vit.sizes(config) | {"embedding_norm": "applied"}
    sizes["layers"] = [LayerSize(heads=0, ffn=0), *sizes["layers"]]
    weights = {_one_layer_later(key): x for key, x in _layers(theirs, config, "post_layernorm").items()}
    weights |= {
        f"layers.0.{our}.weight": torch.zeros((hidden, 0) if our.endswith("output") else (0, hidden))
        for our in _MATRICES
    }
    weights |= renamed(theirs, dict.fromkeys(("embeddings.norm", "layers.0.attention.norm"), "pre_layrnorm"))
    kernel, first, positions = (theirs[f"embeddings.{x}"] for x in _OWN_EMBEDDINGS)
    weights |= vit.folded(kernel, torch.zeros(hidden), first[None], positions, config)

    def normed(**inputs: Any) -> Any:
        return SimpleNamespace(last_hidden_state=tower.post_layernorm(tower(**inputs).last_hidden_state))

    model = proved(*_projected(sizes, weights, source.visual_projection, "first"), normed, name, config.image)
    interface = image_interface(config, name, "image-embeddings", sizes["positions"])
    return Checkpoint(model, interface.with_settings(dimensions=source.config.projection_dim))


def _classifier(seeing: Checkpoint, labels: tuple[str, ...], rows: Tensor) -> Checkpoint:
    task = TASKS["image-classification"]
    architecture = seeing.model.architecture.model_copy(update={"kind": task.kind, "outputs": len(labels)})
    head = {"head.output.weight": rows, "head.output.bias": torch.zeros(len(labels))}
    interface = replace(seeing.interface, task=task.name, labels=labels)
    settings = {"image": interface.settings["image"]}
    return Checkpoint(build(architecture, seeing.model.state_dict() | head), replace(interface, settings=settings))


def _with_silu(config: Any) -> Any:
    config = copy(config)
    is_quick = config.hidden_act == "quick_gelu"
    config.hidden_act, config.stretch = ("silu", QUICK_GELU) if is_quick else (config.hidden_act, 1)
    return config


def _layers(theirs: Weights, config: Any, final: str) -> Weights:
    layers = range(config.num_hidden_layers)
    names = {f"layers.{n}.{our}": f"encoder.layers.{n}.{their}" for our, their in _MATRICES.items() for n in layers}
    ours = renamed(theirs, names | read_through(_NORMS, len(layers), final))
    for block in (f"layers.{n}.feed_forward" for n in layers):
        ours[f"{block}.expand.weight"] *= config.stretch
        ours[f"{block}.expand.bias"] *= config.stretch
        ours[f"{block}.output.weight"] /= config.stretch
    return ours


def _one_layer_later(key: str) -> str:
    stack, layer, rest = key.replace("embeddings.norm", "layers.-1.feed_forward.norm").split(".", 2)
    return f"{stack}.{int(layer) + 1}.{rest}"


def _projected(sizes: dict[str, Any], weights: Weights, projection: Any, pooling: str) -> tuple[Architecture, Weights]:
    head = {"pooling": pooling, "pooler_size": projection.out_features, "unit_length": True, "kind": "vector"}
    return Architecture(**sizes, **head), weights | {"head.pooler.weight": projection.weight.detach().clone()}

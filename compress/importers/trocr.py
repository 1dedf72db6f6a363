"""TrOCR: a ViT or a DeiT that BART's decoder reads."""

from copy import copy
from dataclasses import replace
from typing import Any

from compress.errors import InputError
from compress.importers import bart, vit
from compress.importers.decoding import generation_settings
from compress.importers.family import renamed
from compress.importers.interfaces import text_interface
from compress.importers.processors import image_settings, resizing_of
from compress.importers.proof import proved
from compress.importers.sentence_models import SentenceModel
from compress.model.architecture import Architecture
from compress.model.checkpoint import Checkpoint

TASK = "image-to-text"


def convert(source: Any, processor: Any, name: str, task: str | None) -> Checkpoint:
    seeing, writing = copy(source.config.encoder), source.config.decoder
    if seeing.model_type not in ("vit", "deit") or not getattr(writing, "use_learned_position_embeddings", False):
        raise InputError(f"{name} joins {seeing.model_type} to {writing.model_type}. Only a tuned TrOCR is supported.")
    if task not in (None, TASK):
        raise InputError(f"{name} does {TASK}, and not {task}.")
    seeing.image, longest = (
        image_settings(getattr(processor, "image_processor", None), name),
        writing.max_position_embeddings,
    )
    encoder: dict[str, Any] = vit.sizes(seeing) | {"pooling": "none"}
    own = {"positions": longest, "embedding_norm": "applied" if writing.layernorm_embedding else "none"}
    head = {"pooling": "none", "outputs": writing.vocab_size, "kind": "tokens"}
    architecture = Architecture(**bart.stack_sizes(writing, "decoder"), **own, **head, encoder=encoder)

    table = renamed(source.decoder.state_dict(), {"head.output": "output_projection"})
    weights = replace(bart.BART, adjust=lambda *_: None).weights(source.decoder.model.state_dict(), writing, table)
    weights["embeddings.positions.weight"] = weights["embeddings.positions.weight"][-longest:].clone()
    weights["embeddings.words.weight"] *= source.decoder.get_input_embeddings().embed_scale
    weights |= {f"encoder.{key}": x for key, x in vit.VIT.weights(source.encoder.state_dict(), seeing, {}).items()}

    settings = generation_settings(source, processor.tokenizer, name, longest) | {"image": resizing_of(seeing.image)}
    tokens = encoder["positions"]
    interface = text_interface(
        writing, processor.tokenizer, name, TASK, SentenceModel(max_length=tokens), tokens, settings
    )
    return Checkpoint(proved(architecture, weights, source, name, seeing.image), interface)

"""Checkpoints from the objects of transformers and sentence-transformers."""

from tempfile import TemporaryDirectory
from typing import Any

from compress.errors import InputError
from compress.importers.conversion import convert
from compress.importers.hub import locate
from compress.importers.pretrained import load_pretrained
from compress.model.checkpoint import Checkpoint
from compress.progress import Clock


def from_live(model: Any, tokenizer: Any, name: str, task: str | None) -> Checkpoint:
    if type(model).__module__.startswith("sentence_transformers"):
        with TemporaryDirectory() as folder:
            model.save(folder, create_model_card=False)
            return load_pretrained(locate(folder, None, Clock()), task)
    if not hasattr(model, "config"):
        raise InputError(
            f"The model must be a path, an id or a transformers model, not a {name}. "
            "Any other module needs example_inputs=."
        )
    if tokenizer is None:
        raise InputError("A live model needs its tokenizer or processor too: pass tokenizer=.")
    return convert(model, tokenizer, name, task)

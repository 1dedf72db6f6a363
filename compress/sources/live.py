"""Opening the objects of transformers and sentence-transformers."""

from copy import deepcopy
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedModel

from compress.errors import InputError
from compress.importers.clip import ZeroShot
from compress.importers.conversion import IMPORTED, convert
from compress.importers.hub import locate
from compress.importers.interfaces import classes_of
from compress.importers.pretrained import load_pretrained
from compress.importers.sentence_models import SentenceModel
from compress.importers.traced import Traced
from compress.importers.traced_interfaces import traced_task
from compress.model.checkpoint import Checkpoint
from compress.progress import Clock


def from_live(model: Any, tokenizer: Any, name: str, task: str | None, zero_shot: ZeroShot) -> Checkpoint:
    if type(model).__module__.startswith("sentence_transformers"):
        with TemporaryDirectory() as folder:
            model.save(folder, create_model_card=False)
            return load_pretrained(locate(folder, None, Clock()), task)
    if not hasattr(model, "config"):
        raise InputError(
            f"The model must be a path, an id or a transformers model, not a {name}. "
            "Any other module needs example_inputs=."
        )
    return convert(model, _given(tokenizer), name, task, zero_shot=zero_shot)


def is_imported(model: Any) -> bool:
    return not isinstance(model, PreTrainedModel) or model.config.model_type in IMPORTED


def traced_from_live(model: Any, tokenizer: Any, name: str, task: str | None) -> Traced:
    task = traced_task(model.config, classes_of(model), SentenceModel(), task, name)
    is_needed = (task, model.main_input_name) != ("tensors", "input_ids")
    return Traced(deepcopy(model), _given(tokenizer) if is_needed else None, name, task, SentenceModel())


def _given(tokenizer: Any) -> Any:
    if tokenizer is None:
        raise InputError("A live model needs its tokenizer or processor too: pass tokenizer=.")
    return tokenizer

"""Loading a transformers model from the hub or a folder. No code from it is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from transformers.utils import logging

from compress.data.media import require_decoders
from compress.errors import InputError, first_line
from compress.importers.clip import ZeroShot
from compress.importers.conversion import FAMILIES, IMPORTED, IN_TWO_PARTS, convert, family_of
from compress.importers.detr import replace_timm
from compress.importers.hub import Location
from compress.importers.interfaces import own_task, reads_images, reads_sound, text_interface
from compress.importers.sentence_models import SentenceModel, read_sentence_model
from compress.importers.traced import Traced
from compress.importers.traced_interfaces import PROCESSORS, traced_task
from compress.model.checkpoint import Checkpoint
from compress.progress import libraries_silenced
from compress.tasks import TASKS
from compress.tasks.interface import Interface

_NEVER_READ = ("masked_spec_embed", "encoder.pooler.dense.weight", "encoder.pooler.dense.bias")
"""Weights that wav2vec2 and TrOCR do not read to answer."""


def load_pretrained(location: Location, task: str | None, zero_shot: ZeroShot = (None, None)) -> Checkpoint:
    name = location.name
    with _loading(name):
        config, sentence = _config(location.folder), read_sentence_model(location.folder, name)
        if not (has_parts := config.model_type in IN_TWO_PARTS):
            family_of(config, name)
            task = task or own_task(config, config.architectures or [], sentence)
    source = _trained_model(location, config, None if has_parts else task)
    with _loading(name):
        tokenizer = _both_processors(location.folder) if has_parts else _tokenizer(location.folder, config)
    return convert(source, tokenizer, name, task, sentence, zero_shot)


def is_imported(location: Location) -> bool:
    """Whether it is of one of our families. If not, it is traced."""
    with _loading(location.name):
        return _config(location.folder).model_type in IMPORTED


def load_traced(location: Location, task: str | None) -> Traced:
    name = location.name
    with _loading(name):
        config, sentence = _config(location.folder), read_sentence_model(location.folder, name)
        task = traced_task(config, config.architectures or [], sentence, task, name)
    source = _trained_model(
        location, config, None if task == "tensors" else task, key_mapping=replace_timm(config) or None
    )
    with _loading(name):
        kind = PROCESSORS.get(source.main_input_name)
        is_needed = kind is not None and (task, kind) != ("tensors", "Tokenizer")
        return Traced(source, _processor(location.folder, kind) if is_needed else None, name, task, sentence)


def load_with_new_head(location: Location, teacher: Interface, seed: int) -> Checkpoint:
    """Load any model of a supported family as a student, with a random head if its own does not fit."""
    with _loading(location.name), torch.random.fork_rng([]):
        config = _config(location.folder)
        family_of(config, location.name)
        config.id2label, config.problem_type = dict(enumerate(teacher.labels or ("start", "end"))), None
        torch.manual_seed(seed)
        source, _ = _model(location.with_weights(), config, teacher.task, ignore_mismatched_sizes=True)
        tokenizer = _tokenizer(location.folder, config)
    return convert(source, tokenizer, location.name, teacher.task, SentenceModel())


def load_interface(folder: Path, task: str | None) -> Interface:
    """Read the task, labels and tokenizer alone."""
    with _loading(str(folder)):
        config, sentence = _config(folder), read_sentence_model(folder, str(folder))
        task = task or own_task(config, config.architectures or [], sentence)
        if TASKS[task].reads_files or TASKS[task].kind == "tokens":
            raise InputError(
                f"For {task}, start from the PyTorch model, or take the graph as it is with --task tensors."
            )
        known = FAMILIES.get(config.model_type)
        longest = known.sizes(config)["positions"] if known else config.max_position_embeddings
        return text_interface(config, _tokenizer(folder, config), str(folder), task, sentence, longest, {})


def _config(folder: Path) -> Any:
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _tokenizer(folder: Path, config: Any) -> Any:
    """Or, for images and sound, the processor."""
    kind = "ImageProcessor" if reads_images(config) else "Processor" if reads_sound(config) else "Tokenizer"
    return _processor(folder, kind)


def _both_processors(folder: Path) -> Any:
    """AutoProcessor gives only the tokenizer where, as for TrOCR, the files name no class."""
    return SimpleNamespace(
        image_processor=_processor(folder, "ImageProcessor"), tokenizer=_processor(folder, "Tokenizer")
    )


def _processor(folder: Path, kind: str | None) -> Any:
    if kind != "Tokenizer":
        require_decoders()
    return getattr(transformers, f"Auto{kind}").from_pretrained(folder, trust_remote_code=False)


def _trained_model(location: Location, config: Any, task: str | None, **options: Any) -> Any:
    folder = location.with_weights()
    with _loading(location.name):
        source, missing = _model(folder, config, task, **options)
    needed = (key for key in missing if not key.endswith(_NEVER_READ))
    if lacking := [key for key in needed if not key.startswith("pooler.") or (task and TASKS[task].head)]:
        raise InputError(
            f"{location.name} has no trained head for {task or 'its task'}: its files lack {min(lacking)}. "
            "Fine-tune it first."
        )
    return source


def _model(folder: Path, config: Any, task: str | None, **options: Any) -> tuple[Any, set[str]]:
    """Without a task, it is loaded as the class that it was saved from."""
    head, saved_as = task and TASKS[task].head, next(iter(config.architectures or []), "AutoModel")
    kind = saved_as if task is None else f"AutoModelFor{head}" if head else "AutoModel"
    model, found = getattr(transformers, kind).from_pretrained(
        folder, config=config, trust_remote_code=False, dtype=torch.float32, output_loading_info=True, **options
    )
    return model, set(found["missing_keys"])


@contextmanager
def _loading(name: str) -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with libraries_silenced():
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # transformers, safetensors and tokenizers each raise kinds of their own
        raise InputError(f"Cannot load {name}: {first_line(error)}.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

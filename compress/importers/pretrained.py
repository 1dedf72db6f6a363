"""Loading a transformers model from the hub or a folder. No code from it is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import logging

from compress.errors import InputError, first_line
from compress.importers.conversion import convert, family_of, interface_of
from compress.importers.hub import Location
from compress.model.checkpoint import Checkpoint
from compress.tasks import Interface


def load_pretrained(location: Location) -> Checkpoint:
    name = location.name
    with _loading(name):
        config = _config(location.folder)
        family_of(config, name)
        classes = config.architectures or []
        if classes and not any(found.endswith("ForSequenceClassification") for found in classes):
            raise _no_head(name, f"it is a {classes[0]}")
        source, missing = _model(location.with_weights(), config)
        if missing:
            raise _no_head(name, f"its files lack {min(missing)}")
        tokenizer = _tokenizer(location.folder)
    return convert(source, tokenizer, name)


def load_with_new_head(location: Location, labels: tuple[str, ...], seed: int) -> Checkpoint:
    """Load any model of a supported family as a student, with a random head if its own does not fit."""
    with _loading(location.name), torch.random.fork_rng([]):
        config = _config(location.folder)
        family_of(config, location.name)
        config.id2label, config.problem_type = dict(enumerate(labels)), None
        torch.manual_seed(seed)
        source, _ = _model(location.with_weights(), config, ignore_mismatched_sizes=True)
        tokenizer = _tokenizer(location.folder)
    return convert(source, tokenizer, location.name)


def load_interface(folder: Path) -> Interface:
    """Read the labels and tokenizer alone."""
    with _loading(str(folder)):
        return interface_of(_config(folder), _tokenizer(folder), str(folder))


def _config(folder: Path) -> Any:
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _model(folder: Path, config: Any, **options: Any) -> tuple[Any, set[str]]:
    model, found = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, config=config, trust_remote_code=False, dtype=torch.float32, output_loading_info=True, **options
    )
    return model, set(found["missing_keys"])


def _no_head(name: str, reason: str) -> InputError:
    return InputError(
        f"{name} has no trained text classification head: {reason}. Fine-tune it for sequence classification first."
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # transformers, safetensors and tokenizers each raise kinds of their own
        raise InputError(f"Cannot load {name}: {first_line(error)}.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

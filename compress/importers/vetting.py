"""Refusing a model's folder before a library acts on it: where it names code or files elsewhere, or absurd sizes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from compress.errors import InputError
from compress.files import MAX_SETTINGS_BYTES, check_links, read_json
from compress.model.architecture import MOST_LAYERS

MOST_LABELS = 2**22
_LAYERS = re.compile(r"(num|n)_(\w+_)?layers?|(en|de)coder_layers|num_hidden_groups|inner_group_num")
_BUILT_IN_KERNELS = (None, "eager", "sdpa", "flex_attention", "grouped_mm", "batched_mm")


def vet_model(folder: Path, patterns: Iterable[str]) -> None:
    """`patterns` match the files that will be read, other than the weights."""
    check_links(folder, patterns)
    config, tokenizer = folder / "config.json", folder / "tokenizer_config.json"
    for key, value in _entries(read_json(config, "model's configuration", MAX_SETTINGS_BYTES)):
        if key in ("attn_implementation", "experts_implementation") and value not in _BUILT_IN_KERNELS:
            raise InputError(f"{config} sets {key} to {str(value)[:60]}, which would fetch and run code. Remove it.")
        limit = MOST_LAYERS if _LAYERS.fullmatch(key) else MOST_LABELS if key == "num_labels" else None
        if limit and isinstance(value, int) and value > limit:
            raise InputError(f"{config} sets {key} to {value:,}. The limit is {limit:,}.")
    settings = read_json(tokenizer, "tokenizer's configuration", MAX_SETTINGS_BYTES) if tokenizer.exists() else {}
    if key := next((key for key, value in _entries(settings) if _names_a_file(key, value)), ""):
        raise InputError(f"{tokenizer} sets {key}, which would read a file from elsewhere. Remove it.")


def _names_a_file(key: str, value: Any) -> bool:
    """transformers opens these as it finds them. The other paths in a tokenizer's settings, it replaces."""
    if key in ("init_inputs", "fast_tokenizer_files"):
        return "/" in str(value)
    return key in ("vocab", "merges", "gguf_file") and isinstance(value, str)


def _entries(settings: Any) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items() if isinstance(settings, dict) else ():
        yield key, value
        if key.endswith(("config", "encoder", "decoder")):
            yield from _entries(value)

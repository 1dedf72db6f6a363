"""Inputs of several shapes for a traced model: one to trace it with, and others to prove its graph on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compress.data.samples import own_images, own_sounds
from compress.importers.proof import TOLERANCE
from compress.tasks.interface import Interface
from edge_runtime.graph import Arrays

# The last is past the window of any local attention that is in use. None is a multiple of a likely block.
LENGTHS = (21, 3, 50, 1101)
IMAGE_SHAPES = ((120, 150), (200, 110))
SECONDS = (1.3, 0.4, 2.1)


def trials_for(source: Any, processor: Any, interface: Interface) -> list[Arrays]:
    """Each is one row."""
    is_plain, name = interface.task == "tensors", source.main_input_name
    if name == "input_ids":
        return [_tokens(source.config, processor, interface, length) for length in LENGTHS]
    if name == "pixel_values":
        media, options = [x[:height, :width] for x, (height, width) in zip(own_images(2), IMAGE_SHAPES)], {}
    else:
        rate = getattr(processor, "feature_extractor", processor).sampling_rate
        media, options = [x[: int(n * rate)] for x, n in zip(own_sounds(rate), SECONDS)], {"sampling_rate": rate}
    if is_plain:
        return [{name: np.asarray(processor(x, return_tensors="np", **options)[name], np.float32)} for x in media]
    return [{"features": np.array([row.features])} for row in interface.encoder.encode(media)]  # type: ignore[arg-type]


def _tokens(config: Any, tokenizer: Any, interface: Interface, length: int) -> Arrays:
    random, shape = np.random.default_rng(length), (1, min(length, interface.max_length))
    ids = random.choice(np.setdiff1d(range(config.vocab_size), [getattr(config, "pad_token_id", None) or 0]), shape)
    if interface.task == "tensors":
        return {"input_ids": ids}
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    if "token_type_ids" in tokenizer.model_input_names and getattr(config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = random.integers(2, size=shape)
    return inputs | ({"focus": np.array([[1]])} if "mask" in interface.settings else {})


def ignores_padding(run: Callable[[Arrays], Arrays], row: Arrays, output: str) -> bool:
    """Whether a row's answer is the same beside a longer one."""
    length = row["input_ids"].shape[1]
    short = {name: x[:, : length // 2 + 1] for name, x in row.items()}
    batch = {
        name: np.r_[np.pad(x, [(0, 0), (0, row[name].shape[1] - x.shape[1])]), row[name]] for name, x in short.items()
    }
    alone, beside = run(short)[output], run(batch)[output]
    return not gap_between({output: beside[:1, : alone.shape[1]]}, {output: alone})


def gap_between(found: Arrays, expected: Arrays) -> float:
    """Return the largest difference that is more than rounding, or zero."""
    gaps = [0.0]
    for name, x in expected.items():
        gap = float(np.abs(found[name] - x).max()) if found[name].shape == x.shape else np.inf
        gaps += [] if gap <= TOLERANCE * max(x.std(), 1) else [gap if np.isfinite(gap) else np.inf]
    return max(gaps)

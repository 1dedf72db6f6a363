"""Seeing inside a forward pass without changing how it is written."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from compress.model.architecture import Architecture
from compress.model.blocks import Context, CrossAttention, State
from compress.model.transformer import Transformer
from edge_runtime.graph import Arrays

Batch = dict[str, Tensor]
INPUTS = ("input_ids", "attention_mask", "token_type_ids", "focus", "source_ids", "source_mask")
IN_PLACE_OF = {"features": "input_ids", "source_features": "source_ids"}


class Call(NamedTuple):
    input: Any
    output: Any


@contextmanager
def recording(modules: Iterable[nn.Module]) -> Iterator[dict[nn.Module, Call]]:
    """Yield a dictionary that holds each module's latest call."""
    calls: dict[nn.Module, Call] = {}

    def record(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        calls[module] = Call(inputs[0], output)

    with ExitStack() as hooks:
        for module in set(modules):
            hooks.enter_context(module.register_forward_hook(record))
        yield calls


def as_batch(arrays: Arrays) -> Batch:
    return {IN_PLACE_OF.get(name, name): torch.from_numpy(array) for name, array in arrays.items()}


def example_batch(sizes: Architecture, rows: int, length: int) -> Batch:
    """Return inputs to trace a model with. Features come at the one length that it takes."""
    length = sizes.positions if sizes.has_features else min(length, sizes.positions)
    x = torch.zeros((rows, length), dtype=torch.long)
    if sizes.patching is not None:
        x = torch.zeros((rows, sizes.patching.height, sizes.patching.width, 3), dtype=torch.uint8)
    elif sizes.bands is not None:
        x = torch.zeros((rows, sizes.bands, 2 * length))
    return {"input_ids": x, "attention_mask": torch.ones((rows, length), dtype=torch.long)}


def inputs_of(batch: Batch) -> Batch:
    return {name: batch[name] for name in INPUTS if name in batch}


def begin(model: Transformer, batch: Batch) -> tuple[State, Context]:
    """Return what the model's first block takes. Only the head reads `focus`."""
    return model.begin(**{name: x for name, x in inputs_of(batch).items() if name != "focus"})


def counted_tokens(batch: Batch) -> Tensor:
    """How much each token's answer matters."""
    return batch.get("counted", batch["attention_mask"])


def real_tokens(x: Tensor, batch: Batch, of_source: bool = False) -> Tensor:
    """(batch, length or 1, size) to (tokens, size), without the padding."""
    return x[batch["source_mask" if of_source else "attention_mask"][:, : x.shape[1]].bool()]


def source_readers(model: Transformer) -> set[nn.Module]:
    """Return the modules whose tokens are the source's."""
    crossing = (block for block in model.own_blocks if isinstance(block, CrossAttention))
    readers: set[nn.Module] = {reader for block in crossing for reader in (block.key, block.value)}
    return readers if model.encoder is None else readers | set(model.encoder.modules())


def source_of(batch: Batch) -> Batch:
    """Return the encoder's own batch."""
    return {"input_ids": batch["source_ids"], "attention_mask": batch["source_mask"]}

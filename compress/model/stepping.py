"""A decoder as the runtime drives it: named tensors in and out, a step at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from compress.hardware import using_threads
from compress.model.blocks import Attention, Context
from compress.model.recording import Batch, as_batch, example_batch
from compress.model.transformer import Transformer
from edge_runtime.cache import Decoder
from edge_runtime.graph import Arrays

PARTS = ("key", "value")


class Stepping(nn.Module):
    def __init__(self, model: Transformer) -> None:
        super().__init__()
        self.model = model

    @property
    def shapes(self) -> dict[str, list[Any]]:
        """Of what `step` returns."""
        caches = {f"present.{name}.{part}": block for name, block in self._blocks("attention") for part in PARTS}
        sizes = self.model.architecture
        return {"logits": ["rows", "focus", sizes.outputs]} | {
            name: ["rows", block.units, "capacity", sizes.head_size] for name, block in caches.items()
        }

    @property
    def has_memory(self) -> bool:
        return bool(self._blocks("cross_attention"))

    def remember(self, inputs: Batch) -> Batch:
        """From `source_ids` and `source_mask` to the keys and values of each cross-attention block."""
        assert self.model.encoder is not None
        source = self.model.encoder(inputs["source_ids"], inputs["source_mask"])
        return {
            f"memory.{name}.{part}": x
            for name, block in self._blocks("cross_attention")
            for part, x in zip(PARTS, block.remember(source))
        }

    def step(self, inputs: Batch) -> Batch:
        """`input_ids` and `positions` are (rows, new). `focus` lists the new tokens whose logits are wanted."""
        cache = {
            block: (inputs[f"{prefix}.{name}.key"], inputs[f"{prefix}.{name}.value"])
            for prefix, kind in (("past", "attention"), ("memory", "cross_attention"))
            for name, block in self._blocks(kind)
        }
        state = self.model.embeddings(inputs["input_ids"], None, inputs["positions"])
        x = self.model.through_blocks(state, Context(inputs["positions"], None, inputs.get("source_mask"), cache))
        logits = self.model.head(x.index_select(1, inputs["focus"]), inputs["positions"], None)
        blocks = self._blocks("attention")
        return {"logits": logits} | {f"present.{n}.{part}": x for n, b in blocks for part, x in zip(PARTS, cache[b])}

    def examples(self) -> tuple[Batch | None, Batch]:
        """Return inputs to trace `remember` and `step` with. No two axes that can differ are of one size."""
        ids, encoder = torch.zeros((4, 3), dtype=torch.long), self.model.architecture.encoder
        step = {"input_ids": ids, "positions": ids + torch.arange(3), "focus": torch.tensor([1, 2])}
        step |= as_batch(as_decoder(self, self.shapes, False).empty_cache(len(ids), 7))
        if encoder is None or not self.has_memory:
            return None, step
        read = dict(zip(("source_ids", "source_mask"), example_batch(encoder, 2, 5).values()))
        return read, step | {"source_mask": read["source_mask"]} | {
            name: x.contiguous() for name, x in self.remember(read).items()
        }

    def _blocks(self, kind: str) -> list[tuple[int, Any]]:
        blocks = (getattr(layer, kind) for layer in self.model.own_layers)
        return [(index, block) for index, block in enumerate(blocks) if isinstance(block, Attention) and block.units]


@dataclass(frozen=True)
class _Method:
    call: Callable[[Batch], Batch]
    threads: int | None

    @torch.inference_mode()
    def run(self, inputs: Arrays) -> Arrays:
        with using_threads(self.threads):
            return {name: x.contiguous().numpy() for name, x in self.call(as_batch(inputs)).items()}


def as_decoder(
    stepping: Any, shapes: Mapping[str, Sequence[Any]], has_memory: bool, threads: int | None = None
) -> Decoder:
    """`stepping` is a `Stepping`, or its trace."""
    return Decoder(_Method(stepping.step, threads), _Method(stepping.remember, threads) if has_memory else None, shapes)

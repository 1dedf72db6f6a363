"""Going through a model block by block, for methods that change each one before they see what reaches the next."""

from collections.abc import Iterator, Sequence

from torch import Tensor, nn

from compress.hardware import autocast
from compress.model.blocks import Block, Context, State
from compress.model.recording import Batch, real_tokens, recording, source_readers
from compress.model.transformer import Transformer

Inputs = Iterator[dict[nn.Linear, Tensor]]
"""For each batch, what each of a block's matrices multiplies, as (tokens, channels)."""


def walk(model: Transformer, batches: Sequence[Batch]) -> Iterator[tuple[Block, Inputs]]:
    if model.encoder is not None:
        yield from walk(
            model.encoder, [{"input_ids": x["source_ids"], "attention_mask": x["source_mask"]} for x in batches]
        )
    device, of_source = model.embeddings.words.weight.device, source_readers(model)
    begun = [model.begin(**{name: x for name, x in batch.items() if name != "focus"}) for batch in batches]

    def inputs(block: Block, begun: list[tuple[State, Context]]) -> Inputs:
        layers = (*block.readers, block.output)
        for batch, (state, context) in zip(batches, begun):
            with recording(layers) as calls, autocast("auto", device):
                block(state, context)
            yield {layer: real_tokens(calls[layer].input, batch, layer in of_source) for layer in layers}

    for block in model.own_blocks:
        if block.units:
            yield block, inputs(block, begun)
        with autocast("auto", device):
            begun = [(block(state, context), context) for state, context in begun]

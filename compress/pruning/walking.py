"""Going through a model block by block, for methods that change each one before they see what reaches the next."""

from collections.abc import Iterator, Sequence

from torch import nn

from compress.hardware import autocast
from compress.model.recording import Batch, begin, real_tokens, recording, source_of, source_readers
from compress.model.transformer import Transformer
from compress.pruning.algebra import Moments


def walk(model: Transformer, batches: Sequence[Batch]) -> Iterator[tuple[nn.Linear, Moments]]:
    """Yield each of the blocks' matrices, with the moments of what it multiplies."""
    if model.encoder is not None:
        yield from walk(model.encoder, [source_of(batch) for batch in batches])
    device, of_source = next(model.parameters()).device, source_readers(model)
    begun = [begin(model, batch) for batch in batches]
    for block in model.own_blocks:
        # Readers of the same tokens have the same inputs.
        layers = {
            layer: (layer is block.output, layer in of_source)
            for layer in (*block.readers, block.output)
            if block.units
        }
        watched = {inputs: (layer, Moments(fast=True)) for layer, inputs in layers.items()}
        for batch, (state, context) in zip(batches, begun) if watched else ():
            with recording(layers) as calls, autocast("auto", device):
                block(state, context)
            for layer, moments in watched.values():
                moments.add(real_tokens(calls[layer].input, batch, layer in of_source))
        yield from ((layer, watched[inputs][1]) for layer, inputs in layers.items())
        with autocast("auto", device):
            begun = [(block(state, context), context) for state, context in begun]

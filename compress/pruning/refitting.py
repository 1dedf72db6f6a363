"""Refitting each block in turn to what the unpruned model computes, so that it makes up for the blocks before it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import Tensor

from compress.hardware import autocast
from compress.model.blocks import Block, Context, State
from compress.model.building import copy, set_weights
from compress.model.recording import Batch, begin, real_tokens, recording
from compress.model.transformer import Transformer
from compress.pruning.algebra import correction

Fit = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a layer's inputs and its errors, to what is added to its weight and its bias."""


@torch.no_grad()
def refitted(
    model: Transformer, reference: Transformer, batches: Sequence[Batch], weights: Sequence[Tensor]
) -> Transformer:
    """`weights` says for each block how much each token counts."""
    both = Abreast(model := copy(model), reference, batches)
    for block, reference_block, of_tokens in zip(model.blocks, reference.blocks, weights):
        both.close(block, both.refit_output(block, reference_block, partial(correction, weights=of_tokens)))
    return model


class Abreast:
    """An encoder and its reference, which advance one block at a time, so that memory holds one block's states."""

    def __init__(
        self, model: Transformer, reference: Transformer, batches: Sequence[Batch], basis: Tensor | None = None
    ) -> None:
        """`basis` is (the reference's width, the model's), if they differ."""
        self._batches, self._basis = batches, basis
        self.ours, self._our_contexts = _begun(model, batches)
        self.theirs, self._their_contexts = _begun(reference, batches)

    def tokens(self, tensors: Iterable[Tensor]) -> Tensor:
        return torch.cat([real_tokens(x, batch) for x, batch in zip(tensors, self._batches)]).float()

    def normed(self, states: Sequence[State]) -> Tensor:
        return self.tokens(state.normed for state in states)

    def refit_output(self, block: Block, reference_block: Block, fit: Fit) -> list[Tensor]:
        """Take the reference through its block. Return what the model's own then gives to its norm."""
        wanted = self._advance_reference(reference_block)
        residuals = [block.needed(state.residual) for state in self.ours]
        with autocast("auto", wanted.device):
            inner = [
                block.inner(state.normed, context) if block.units else residual[:, :, :0]
                for state, context, residual in zip(self.ours, self._our_contexts, residuals)
            ]
        x, output = self.tokens(inner), block.output
        weight, bias = fit(x, wanted - self.tokens(residuals) - output(x))
        set_weights(output, output.weight + weight, output.bias + bias)
        with autocast("auto", wanted.device):
            return [residual + output(units) for residual, units in zip(residuals, inner)]

    def close(self, block: Block, sums: Sequence[Tensor]) -> None:
        self.ours = [block.close(summed) for summed in sums]

    def _advance_reference(self, block: Block) -> Tensor:
        sums = []
        for index, context in enumerate(self._their_contexts):
            with recording([block.norm]) as calls, autocast("auto", block.output.bias.device):
                self.theirs[index] = block(self.theirs[index], context)
            sums.append(calls[block.norm].input)
        return self.tokens(sums) if self._basis is None else self.tokens(sums) @ self._basis


def _begun(model: Transformer, batches: Sequence[Batch]) -> tuple[list[State], list[Context]]:
    begun = [begin(model, batch) for batch in batches]
    return [state for state, _ in begun], [context for _, context in begun]

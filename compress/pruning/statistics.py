"""What flows through each block on sample text, and how much the logits depend on it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from compress.choices import OutputKind
from compress.hardware import autocast
from compress.model.outputs import MEASUREMENTS, among, as_choices, likeliest_options
from compress.model.recording import Batch, counted_tokens, inputs_of, real_tokens, recording, source_readers
from compress.model.transformer import Transformer
from compress.pruning.algebra import Moments

PROBE_TEMPERATURE = 2
# Each token counts by how much the outputs depend on it, plus this share of the mean.
LEAST_WEIGHT = 0.1
# In refitting it is more, since there a token also has to suit the blocks that follow.
REFITTING_WEIGHT = 0.3


class Sensitivity:
    """The Gauss-Newton matrix of a hidden state: a change `d` in it moves the logits by about `d @ matrix @ d`."""

    def __init__(self) -> None:
        self._directions = Moments(fast=True)
        self._total_length = 0.0

    def add(self, gradients: Tensor) -> None:
        # Gradients are heavy-tailed. Taking their directions and lengths apart stops a few rows from deciding all.
        self._directions.add(functional.normalize(gradients.float(), dim=-1, eps=1e-30))
        self._total_length += gradients.float().norm(dim=-1).sum().item()

    @property
    def matrix(self) -> Tensor:
        energy = self._total_length**2 / self._directions.count
        return self._directions.second * energy


@dataclass
class Statistics:
    """Of one norm, and the block that it closes."""

    inner: Moments = field(default_factory=lambda: Moments(fast=True))
    """The block's units' activations."""
    before_norm: Sensitivity = field(default_factory=Sensitivity)
    state: Moments = field(default_factory=lambda: Moments(fast=True))
    """The norm's output."""
    after_norm: Sensitivity = field(default_factory=Sensitivity)
    importances: list[Tensor] = field(default_factory=list)
    """For each batch, how much the logits depend on each of its tokens, before the norm."""

    @property
    def token_weights(self) -> Tensor:
        importances = torch.cat(self.importances)
        return importances / importances.mean() + REFITTING_WEIGHT


def measure(model: Transformer, batches: Sequence[Batch], inner: bool = True) -> list[Statistics]:
    """Return the statistics of the embeddings, and then of each block."""
    steps, norms = [model.embeddings, *model.blocks], [block.norm for block in model.blocks]
    statistics, of_source = [Statistics() for _ in steps], source_readers(model)
    outputs = {block.output for block in model.blocks if inner and block.units}
    generator, device = torch.Generator().manual_seed(0), model.embeddings.words.weight.device
    for batch in batches:
        with recording([*steps, *norms, *outputs]) as calls, autocast("auto", device), tracking_gradients(model):
            probed = probe(model.architecture.kind, model(**inputs_of(batch)).float(), counted_tokens(batch), generator)
            states, sums = [calls[step].output.normed for step in steps], [calls[norm].input for norm in norms]
            gradients = torch.autograd.grad(probed, [*states, *sums], materialize_grads=True)
        for step, entry, state, gradient in zip(steps, statistics, states, gradients):
            entry.after_norm.add(real_tokens(gradient, batch, step in of_source))
            entry.state.add(real_tokens(state, batch, step in of_source))
        for block, entry, gradient in zip(model.blocks, statistics[1:], gradients[len(states) :]):
            entry.before_norm.add(gradient := real_tokens(gradient, batch, block in of_source))
            entry.importances.append(lengths := gradient.float().norm(dim=-1) + 1e-20)
            if block.output in outputs:
                units = real_tokens(calls[block.output].input, batch, block in of_source)
                entry.inner.add(units, lengths + LEAST_WEIGHT * lengths.mean())
    return statistics


@contextmanager
def tracking_gradients(model: Transformer) -> Iterator[None]:
    """Give every activation a gradient, though no weight has one."""
    with ExitStack() as hooks, torch.enable_grad():
        for stack in model.stacks:
            hooks.enter_context(stack.embeddings.words.register_forward_hook(lambda _, __, x: x.requires_grad_()))
        yield


def probe(kind: OutputKind, outputs: Tensor, mask: Tensor, generator: torch.Generator) -> Tensor:
    """Return the sum of each row's outputs along a random direction. Among choices, it favours the likely options."""
    if kind in MEASUREMENTS:
        direction = torch.randn(outputs.shape, generator=generator)
    else:
        outputs = among(outputs, likeliest_options(outputs)) if kind == "tokens" else outputs
        outputs, weights = as_choices(kind, outputs, mask)
        chances = (outputs.detach() / (1 if kind == "tokens" else PROBE_TEMPERATURE)).softmax(-1)
        noise = chances.sqrt() * torch.randn(outputs.shape, generator=generator)
        direction = (noise - chances * noise.sum(-1, keepdim=True)) * weights[:, :, None]
    return (outputs.flatten(1) * functional.normalize(direction.flatten(1), dim=-1, eps=1e-30)).sum()

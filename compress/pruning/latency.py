"""What each block costs on this machine's INT8 kernels."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from compress.exporting.graphs import start
from compress.exporting.tracing import trace
from compress.measure.machine import cpu_name
from compress.model import kernels
from compress.model.checkpoint import Checkpoint
from compress.model.transformer import Attention, Block, FeedForward
from compress.pruning.latency_table import Corners, LatencyTable
from compress.quantization.rewriting import rewrite
from compress.quantization.schemes import PerToken, Scheme
from compress.quantization.sites import find_sites
from edge_runtime.text import Text, pad

ROUNDS = 12
CALLS_PER_ROUND = 8


class _Alone(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.block(x, kernels.padding_bias(mask, x.dtype))


def time_blocks(checkpoint: Checkpoint, texts: list[Text]) -> LatencyTable:
    """Time the smallest and largest of each kind of block, at the texts' typical length."""
    sizes, encoder = checkpoint.model.architecture, checkpoint.interface.encoder
    lengths = np.array([len(row.ids) for row in encoder.encode(texts)])
    tokens = round(lengths.mean())
    typical = texts[np.abs(lengths - tokens).argmin()]
    widths = (max(sizes.hidden // 4, 1), sizes.hidden)
    most_heads, most_neurons = (max(max(getattr(layer, n) for layer in sizes.layers), 2) for n in ("heads", "ffn"))
    heads, neurons = (1, most_heads), (max(most_neurons // 32, 1), most_neurons)
    kinds = {
        "attention": (Attention, heads, tokens, False),
        "feed_forward": (FeedForward, neurons, tokens, False),
        "last_attention": (Attention, heads, tokens, True),
        "last_feed_forward": (FeedForward, neurons, 1, False),
    }
    calls = [
        _block_call(kind(sizes.model_copy(update={"hidden": width}), count), length, first_token_only)
        for kind, counts, length, first_token_only in kinds.values()
        for width in widths
        for count in counts
    ]
    *block_times, encoding = _median_ms([*calls, lambda: pad(encoder.encode([typical]))])
    corners = {
        name: Corners(widths=widths, units=counts, ms=times.tolist())
        for (name, (_, counts, _, _)), times in zip(kinds.items(), np.reshape(block_times, (-1, 2, 2)).round(5))
    }
    # The embeddings and the head together take about as long as the smallest block.
    fixed = round(encoding + corners["feed_forward"].ms[0][0], 5)
    return LatencyTable(cpu=cpu_name(), tokens=tokens, fixed_ms=fixed, **corners)


def _block_call(block: Block, tokens: int, first_token_only: bool) -> Callable[[], object]:
    block.first_token_only = first_token_only
    inputs = {"x": torch.randn(1, tokens, block.output.out_features), "mask": torch.ones(1, tokens, dtype=torch.long)}
    graph = trace(_Alone(block), inputs, "y", fused=True)
    schemes = {site.name: Scheme(PerToken()) for site in find_sites(graph)}
    session = start(rewrite(graph, schemes), threads=1)
    return partial(session.run, {name: tensor.numpy() for name, tensor in inputs.items()})


def _median_ms(calls: list[Callable[[], object]]) -> list[float]:
    """Take turns, so that a busy moment slows all of the calls alike."""
    seconds = np.empty((ROUNDS, len(calls), CALLS_PER_ROUND))
    for turn, which, repeat in np.ndindex(seconds.shape):
        began = time.perf_counter()
        calls[which]()
        seconds[turn, which, repeat] = time.perf_counter() - began
    return (1000 * np.median(seconds, axis=(0, 2))).tolist()

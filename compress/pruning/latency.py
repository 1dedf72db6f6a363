"""What each block costs on a machine's INT8 kernels."""

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

from compress.devices.connection import Here
from compress.exporting.torch_onnx import trace
from compress.measure.timing import time_graphs
from compress.model import kernels
from compress.model.blocks import Attention, Block, Context, FeedForward, State
from compress.model.checkpoint import Checkpoint
from compress.pruning.decoding_latency import time_decoding
from compress.pruning.heads import can_shrink_heads
from compress.pruning.latency_table import Corners, HalvedHead, LatencyTable
from compress.quantization.rewriting import rewrite
from compress.quantization.schemes import FusedRange, PerToken, Scheme
from compress.quantization.sites import find_sites
from compress.settings import Quantize
from edge_runtime.graph import Arrays
from edge_runtime.text import Text

# Anything outside these is timing noise.
HALVED_SHARES = (0.5, 0.8)


class _Alone(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.block(State(x, x), Context(kernels.padding_bias(mask, x.dtype))).normed


def time_blocks(checkpoint: Checkpoint, texts: list[Text], settings: Quantize, device: Here) -> LatencyTable:
    """Time the smallest and largest of each kind of block, at the texts' typical length."""
    sizes, encoder = checkpoint.model.architecture, checkpoint.interface.encoder
    lengths = np.array([len(encoder.encode([text])[0].ids) for text in texts])
    tokens = round(lengths.mean())
    typical = texts[np.abs(lengths - tokens).argmin()]
    if sizes.is_causal:
        return time_decoding(checkpoint, typical, max(tokens, 1), device)
    widths = (max(sizes.hidden // 4, 1), sizes.hidden)
    most_heads, most_neurons = (max(max(getattr(layer, n) for layer in sizes.layers), 2) for n in ("heads", "ffn"))
    heads, neurons = (1, most_heads), (max(most_neurons // 32, 1), most_neurons)
    kinds = {"attention": (Attention, heads, tokens, False), "feed_forward": (FeedForward, neurons, tokens, False)}
    if sizes.pooling == "first":
        kinds["last_attention"] = (Attention, heads, tokens, True)
        kinds["last_feed_forward"] = (FeedForward, neurons, 1, False)
    activation = PerToken() if settings.is_dynamic else FusedRange.spanning(-4, 4)
    graphs = [
        _block_graph(
            kind(sizes.model_copy(update={"hidden": width}), size), length, first_token_only, Scheme(activation)
        )
        for kind, counts, length, first_token_only in kinds.values()
        for width in widths
        for size in (sizes.layers[-1].model_copy(update={"heads": count, "ffn": count}) for count in counts)
    ]
    halves = can_shrink_heads(sizes) and sizes.head_size > 1
    if halves:
        halved, size = sizes.model_copy(update={"head_size": sizes.head_size // 2}), sizes.layers[-1]
        block = Attention(halved, size.model_copy(update={"heads": most_heads}))
        graphs.append(_block_graph(block, tokens, False, Scheme(activation)))
    cpu, block_times, encoding = device.call(time_graphs, graphs, checkpoint.interface.tokenizer_json, typical)
    halved_ms = block_times.pop() if halves else None
    corners = {
        name: Corners(widths=widths, units=counts, ms=times.tolist())
        for (name, (_, counts, _, _)), times in zip(kinds.items(), np.reshape(block_times, (-1, 2, 2)).round(5))
    }
    # The embeddings and the head together take about as long as the smallest block.
    fixed = round(encoding + corners["feed_forward"].ms[0][0], 5)
    corners = {f"last_{name}": corners[name] for name in ("attention", "feed_forward")} | corners
    halved_head = None if halved_ms is None else _halved_head(corners["attention"], halved_ms, sizes.head_size)
    return LatencyTable(cpu=cpu, tokens=tokens, fixed_ms=fixed, halved_head=halved_head, **corners)


def _halved_head(whole: Corners, halved_ms: float, size: int) -> HalvedHead:
    """`halved_ms` is the time of the largest block, with heads of half the size."""
    most, none = whole.ms[1][1], whole.with_units_at(0).ms[1][1]
    share = np.clip((halved_ms - none) / max(most - none, 1e-9), *HALVED_SHARES)
    return HalvedHead(size=size, share=round(float(share), 3))


def _block_graph(block: Block, tokens: int, first_token_only: bool, scheme: Scheme) -> tuple[bytes, Arrays]:
    block.first_token_only = first_token_only
    inputs = {"x": torch.randn(1, tokens, block.output.out_features), "mask": torch.ones(1, tokens, dtype=torch.long)}
    graph = trace(_Alone(block), inputs, ["y"], fused=True)
    quantized = rewrite(graph, dict.fromkeys((site.name for site in find_sites(graph)), scheme))
    return ir.to_proto(quantized).SerializeToString(), {name: tensor.numpy() for name, tensor in inputs.items()}

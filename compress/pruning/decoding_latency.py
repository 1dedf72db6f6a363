"""What each block of a model that writes costs.

A step reads every weight once, from memory, so timing one block alone, from the cache, would flatter it. Instead a
chain of products as large as the model is timed, and each block is priced by its weights and its nodes.
"""

import numpy as np
import onnx_ir as ir

from compress.devices.connection import Here
from compress.exporting.graphs import IR_VERSION, OPSET, append, set_outputs
from compress.measure.timing import time_graphs
from compress.model.architecture import Architecture
from compress.model.building import block_matrices
from compress.model.checkpoint import Checkpoint
from compress.pruning.latency_table import Corners, LatencyTable
from compress.quantization.blockwise import Blockwise
from compress.quantization.rewriting import rewrite
from compress.quantization.sites import find_sites
from edge_runtime.graph import Arrays
from edge_runtime.text import Text

# More weights than this fit no cache either.
MOST_TIMED_WEIGHTS = 2**26
SMALL_WIDTH, SMALL_PRODUCTS = 32, 32
# An answer is taken to be as long as its input, within these limits.
WRITTEN_TOKENS = (16, 128)
NODES = {"heads": 9, "cross_heads": 9, "ffn": 5}


def time_decoding(checkpoint: Checkpoint, typical: Text, tokens: int, device: Here) -> LatencyTable:
    sizes, square = checkpoint.model.architecture, checkpoint.model.architecture.hidden**2
    weights = sum(
        layer.weight.numel() for name, layer in block_matrices(checkpoint.model).items() if name.startswith("layers.")
    )
    products = max(min(weights, MOST_TIMED_WEIGHTS) // square, 1)
    chains = [
        _chain(SMALL_WIDTH, SMALL_PRODUCTS, 1),
        _chain(sizes.hidden, products, 1),
        _chain(sizes.hidden, 2, min(tokens, 256)),
    ]
    cpu, (small, step, whole), encoding = device.call(time_graphs, chains, checkpoint.interface.tokenizer_json, typical)
    steps, node = int(np.clip(tokens, *WRITTEN_TOKENS)), small / SMALL_PRODUCTS
    per_step, per_prompt = step / products / square, whole / 2 / square * max(tokens / 256, 1)

    def corners(sizes: Architecture, field: str, steps: int, per_prompt: float) -> Corners:
        head, neuron = 2 * sizes.head_size * sizes.hidden, (2 + sizes.gated) * sizes.hidden
        # Half of a cross-attention head's weights are read at each step, and the other half once, by the source.
        weights = {"heads": head * (sizes.group + 1), "cross_heads": head, "ffn": neuron}[field]
        unit, fixed = weights * (steps * per_step + per_prompt), max(steps, 1) * NODES[field] * node
        # The prompt's own attention is in float, which takes about twice as long.
        unit += (field == "heads") * 2 * tokens * sizes.head_size * sizes.group * 2 * per_prompt
        most = max(2, *(getattr(layer, field) for layer in sizes.layers))
        ms = (fixed + unit, fixed + unit * most)
        return Corners(widths=(sizes.hidden, sizes.hidden), units=(1, most), ms=(ms, ms))

    names = {"attention": "heads", "feed_forward": "ffn"}
    table = {name: corners(sizes, field, steps, 0 if sizes.encoder else per_prompt) for name, field in names.items()}
    table |= {f"last_{name}": x for name, x in table.items()}
    if sizes.encoder:
        table |= {f"encoder_{name}": corners(sizes.encoder, field, 0, per_prompt) for name, field in names.items()}
        table["cross_attention"] = corners(sizes, "cross_heads", steps, per_prompt)
    # The shortlist reads half of the head's bytes.
    fixed = encoding + steps * (sizes.outputs * sizes.hidden / 2 * per_step + 4 * NODES["heads"] * node)
    return LatencyTable(cpu=cpu, tokens=tokens, fixed_ms=fixed, **table)


def _chain(width: int, products: int, tokens: int) -> tuple[bytes, Arrays]:
    x, random = ir.val("x", ir.DataType.FLOAT, [1, tokens, width]), np.random.default_rng(0)
    graph = ir.Model(ir.Graph([x], [], nodes=[], opset_imports={"": OPSET}, name="chain"), ir_version=IR_VERSION)
    for index in range(products):
        weight = ir.val(
            f"w{index}", const_value=ir.tensor(random.standard_normal((width, width), np.float32) / width**0.5)
        )
        graph.graph.register_initializer(weight)
        x = append(graph, "MatMul", x, weight)
    set_outputs(graph, {"y": x})
    quantized = rewrite(graph, dict.fromkeys((site.name for site in find_sites(graph)), Blockwise()))
    return ir.to_proto(quantized).SerializeToString(), {"x": random.standard_normal((1, tokens, width), np.float32)}

"""From a run of products and norms to the layers of our Transformer."""

from collections import deque
from itertools import takewhile
from typing import Any, NamedTuple

import torch

from compress.importers.family import Weights
from compress.model.architecture import LayerSize
from compress.probing.blocks import Block, how_it_attends, how_it_feeds, weights_of
from compress.probing.misfit import RECOGNISED, Misfit, Reached, error_of
from compress.probing.watching import Norm, Product, Step


class Stack(NamedTuple):
    sizes: dict[str, Any]
    """Fields of an `Architecture`."""
    weights: Weights
    is_causal: bool


def take_stack(steps: deque[Step]) -> Stack:
    """Take the layers off the front of `steps`, which leaves the head."""
    tokens, hidden = steps[0].input.shape
    blocks: list[Block] = []
    norms = [_take_norms(steps, tokens)]
    while (block := _next_block(steps)) is not None and (len(blocks) % 2 or block.parts == 3):
        for _ in range(len(block.readers) + 1):
            steps.popleft()
        blocks.append(block)
        norms.append(_take_norms(steps, tokens))
    if not blocks or len(blocks) % 2:
        place = f"at {steps[0].name}" if steps else "at its end"
        raise Misfit(Reached.LAYERS, f"{place}, it has no {'feed-forward' if blocks else 'attention'} block")
    attending, feeding = how_it_attends(blocks[0]), how_it_feeds(blocks[1])
    weights: Weights = {}
    layers = []
    for layer, (attention, feed_forward) in enumerate(zip(blocks[::2], blocks[1::2])):
        weights |= _within(f"layers.{layer}.attention", weights_of(attention, attending))
        weights |= _within(f"layers.{layer}.feed_forward", weights_of(feed_forward, feeding))
        layers.append(LayerSize(heads=attention.inner_size // attending.head_size, ffn=feed_forward.inner_size))
    sizes = {"hidden": hidden, "head_size": attending.head_size, "layers": layers}
    sizes |= {"activation": feeding.activation, "gated": "gate" in feeding.parts}
    return _with_norms(Stack(sizes, weights, attending.is_causal), blocks, norms)


def _take_norms(steps: deque[Step], tokens: int) -> list[Norm]:
    """One that comes after the pooling is the head's."""
    norms = []
    while steps and isinstance(step := steps[0], Norm) and len(step.input) == tokens:
        norms.append(step)
        steps.popleft()
    return norms


def _next_block(steps: deque[Step]) -> Block | None:
    products = list(takewhile(lambda step: isinstance(step, Product), steps))
    readers: list[Any] = list(takewhile(lambda step: step.input.equal(products[0].input), products))
    if len(readers) == len(products):
        return None
    writer: Any = products[len(readers)]
    return Block(readers, writer) if writer.output.shape == readers[0].input.shape else None


def _with_norms(stack: Stack, blocks: list[Block], norms: list[list[Norm]]) -> Stack:
    """`norms` are those before the first block, and those after each."""
    opening, *between, closing = norms
    if odd := next((block for block, after in zip(blocks, between) if len(after) != 1), None):
        raise Misfit(
            Reached.LAYERS, f"{odd.writer.name} is not followed by one layer that is a LayerNorm or an RMSNorm"
        )
    first = between[0][0]
    residual = first.input - blocks[0].writer.output
    pre_norm = bool(opening) and error_of(opening[-1].input, residual) < RECOGNISED
    if len(opening) > 1 or len(closing) not in ((0, 1) if pre_norm else (1, 2)):
        raise Misfit(Reached.LAYERS, "it has more norms or fewer than a pre-norm or a post-norm model has")
    sizes, weights = stack.sizes, stack.weights
    places = [f"layers.{at // 2}.{('attention', 'feed_forward')[at % 2]}" for at in range(len(blocks) + 2)]
    placed = dict(zip(["embeddings"], opening)) | dict(zip(places, [*(after[0] for after in between), *closing]))
    if len(closing) == 2:
        # A layer without units is just two norms. The first only standardises, which the second does again.
        plain = closing[1]._replace(weight=torch.ones(sizes["hidden"]), bias=torch.zeros(sizes["hidden"]))
        placed |= {places[-2]: plain, places[-1]: closing[1]}
        weights = weights | _empty_layer(weights, len(sizes["layers"]))
        sizes = sizes | {"layers": [*sizes["layers"], LayerSize(heads=0, ffn=0)]}
    for place, norm in placed.items():
        parts = {"weight": norm.weight, "bias": norm.bias} if first.kind == "layer" else {"weight": norm.weight}
        weights |= _within(f"{place}.norm", parts)
    switches = {"pre_norm": pre_norm, "norm": first.kind, "norm_epsilon": first.epsilon, "final_norm": bool(closing)}
    embedding_norm = "read" if pre_norm else "applied" if opening else "none"
    return Stack(sizes | switches | {"embedding_norm": embedding_norm}, weights, stack.is_causal)


def _empty_layer(weights: Weights, layer: int) -> Weights:
    first = {name.removeprefix("layers.0."): x for name, x in weights.items() if name.startswith("layers.0.")}
    emptied = {name: x[:0] for name, x in first.items()}
    emptied |= {name: x[:, :0] if x.ndim == 2 else 0 * x for name, x in first.items() if ".output." in name}
    return _within(f"layers.{layer}", emptied)


def _within(owner: str, weights: Weights) -> Weights:
    return {f"{owner}.{name}": x for name, x in weights.items()}

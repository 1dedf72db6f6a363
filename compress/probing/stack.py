"""From a run of products and norms to the layers of our Transformer."""

from collections import deque
from collections.abc import Iterator
from itertools import count, cycle, takewhile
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


def take_stack(steps: deque[Step], has_source: bool) -> Stack:
    """Take the layers off the front of `steps`, which leaves the head, or the decoder."""
    tokens, hidden = steps[0].input.shape
    kinds = ("attention", *["cross_attention"] * has_source, "feed_forward")
    blocks: list[Block] = []
    norms = [_take_norms(steps, tokens)]
    for kind in cycle(kinds):
        block = _next_block(steps, tokens, len(blocks[0].readers) if kind == "cross_attention" else None)
        if block is None or (kind != "feed_forward" and block.parts != 3):
            break
        for _ in range(len(block.readers) + 1):
            steps.popleft()
        blocks.append(block)
        norms.append(_take_norms(steps, tokens))
    if not blocks or kind != "attention":
        place = f"at {steps[0].name}" if steps else "at its end"
        raise Misfit(Reached.LAYERS, f"{place}, it has no {kind.replace('_', '-')} block")
    attending, feeding = how_it_attends(blocks[0]), how_it_feeds(blocks[len(kinds) - 1])
    weights: Weights = {}
    ways: list[Any] = [attending, *[attending._replace(turns_neighbours=False)] * has_source, feeding]
    for place, block, way in zip(_places(kinds), blocks, cycle(ways)):
        weights |= within(place, weights_of(block, way))
    layers = []
    for at in range(0, len(blocks), len(kinds)):
        *attentions, feed_forward = blocks[at : at + len(kinds)]
        heads = dict(zip(("heads", "cross_heads"), (block.inner_size // attending.head_size for block in attentions)))
        layers.append(LayerSize(**heads, ffn=feed_forward.inner_size, rotary_base=attending.rotary_base))
    sizes = {"hidden": hidden, "head_size": attending.head_size, "layers": layers}
    sizes |= {"activation": feeding.activation, "gated": "gate" in feeding.parts}
    return _with_norms(Stack(sizes, weights, attending.is_causal), kinds, blocks, norms)


def _places(kinds: tuple[str, ...]) -> Iterator[str]:
    return (f"layers.{layer}.{kind}" for layer in count() for kind in kinds)


def _take_norms(steps: deque[Step], tokens: int) -> list[Norm]:
    """One that comes after the pooling is the head's."""
    norms = []
    while steps and isinstance(step := steps[0], Norm) and len(step.input) == tokens:
        norms.append(step)
        steps.popleft()
    return norms


def _next_block(steps: deque[Step], tokens: int, readers: int | None) -> Block | None:
    """Unless their number is given, its readers are the products that have one input."""
    products: list[Any] = list(takewhile(lambda step: isinstance(step, Product), steps))
    readers = readers or len(list(takewhile(lambda step: step.input.equal(products[0].input), products)))
    if readers >= len(products) or products[readers].output.shape != (tokens, products[0].input.shape[1]):
        return None
    return Block(products[:readers], products[readers])


def _with_norms(stack: Stack, kinds: tuple[str, ...], blocks: list[Block], norms: list[list[Norm]]) -> Stack:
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
    placed = [*(after[0] for after in between), *closing[:1]]
    if len(closing) == 2:
        # A layer without units is just its norms. All but the last only standardise, which the last does again.
        plain = closing[1]._replace(weight=torch.ones(sizes["hidden"]), bias=torch.zeros(sizes["hidden"]))
        placed += [*[plain] * (len(kinds) - 1), closing[1]]
        empty = LayerSize(heads=0, ffn=0, cross_heads=0 if "cross_attention" in kinds else None)
        weights, sizes = (
            weights | _empty_layer(weights, len(sizes["layers"])),
            sizes | {"layers": [*sizes["layers"], empty]},
        )
    for place, norm in (*zip(["embeddings"], opening), *zip(_places(kinds), placed)):
        parts = {"weight": norm.weight, "bias": norm.bias} if first.kind == "layer" else {"weight": norm.weight}
        weights |= within(f"{place}.norm", parts)
    switches = {"pre_norm": pre_norm, "norm": first.kind, "norm_epsilon": first.epsilon, "final_norm": bool(closing)}
    embedding_norm = "read" if pre_norm else "applied" if opening else "none"
    return Stack(sizes | switches | {"embedding_norm": embedding_norm}, weights, stack.is_causal)


def _empty_layer(weights: Weights, layer: int) -> Weights:
    first = {name.removeprefix("layers.0."): x for name, x in weights.items() if name.startswith("layers.0.")}
    emptied = {name: x[:0] for name, x in first.items()}
    emptied |= {name: x[:, :0] if x.ndim == 2 else 0 * x for name, x in first.items() if ".output." in name}
    return within(f"layers.{layer}", emptied)


def within(owner: str, weights: Weights) -> Weights:
    return {f"{owner}.{name}": x for name, x in weights.items()}

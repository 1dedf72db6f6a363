"""How far a quantized graph's outputs are from the float graph's, as a share of what is tolerated."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from compress.choices import OutputKind
from compress.quantization.rounding import relative_error
from edge_runtime.chances import log_softmax, softmax
from edge_runtime.graph import Arrays

# The relative error of the logits. Sound INT8 gives about half of this.
TOLERANCE = 0.04
# A vector has hundreds of outputs, whose errors cancel in any similarity. This is a cosine of 0.995.
VECTOR_TOLERANCE = 0.1
# In nats for each token, which is about half a per cent of perplexity.
DIVERGENCE_TOLERANCE = 0.005
# The relative error again. A word has about twenty moments, and one changed letter in any of them spoils it.
LETTER_TOLERANCE = 0.03
# How far an object's score moves, and its box as a share of its size.
BOX_TOLERANCE = 0.06


def straying(outputs: Sequence[Arrays], expected: Sequence[Arrays], kind: OutputKind) -> float:
    """Only the outputs that `expected` has are compared."""
    pairs = {name: ([x[name] for x in outputs], [x[name] for x in expected]) for name in expected[0]}
    if any(ours.shape != theirs.shape for pair in pairs.values() for ours, theirs in zip(*pair)):
        return math.inf
    errors = [_of_boxes(outputs, expected)] if kind == "boxes" else [_of(*pair, kind) for pair in pairs.values()]
    return max(errors) if all(map(math.isfinite, errors)) else math.inf


def _of(outputs: list[np.ndarray], expected: list[np.ndarray], kind: OutputKind) -> float:
    if kind == "tokens":
        return _divergence(outputs, expected) / DIVERGENCE_TOLERANCE
    error = relative_error(_informative(outputs, kind), _informative(expected, kind))
    return error / {"vector": VECTOR_TOLERANCE, "letters": LETTER_TOLERANCE}.get(kind, TOLERANCE)


def _of_boxes(outputs: Sequence[Arrays], expected: Sequence[Arrays]) -> float:
    """Each guess counts by its score. Most are for no object, and their boxes wander at the slightest change."""
    both_ways = [_to_nearest(*pair) for pair in (*zip(outputs, expected), *zip(expected, outputs))]
    errors, scores = np.concatenate(both_ways, axis=1)
    return float(np.average(errors, weights=scores**2 + 1e-12)) / BOX_TOLERANCE


def _to_nearest(first: Arrays, second: Arrays) -> np.ndarray:
    """Return how far each of the first's guesses is from any of the second's, and its score: queries swap objects."""
    (chances, boxes), (other_chances, other_boxes) = (
        (softmax(x["logits"][0])[:, :-1], x["boxes"][0]) for x in (first, second)
    )
    moved = (np.abs(boxes[:, None] - other_boxes) / np.tile(boxes[:, None, 2:], 2).clip(min=1e-6)).mean(-1)
    rescored = np.abs(chances[:, None] - other_chances).max(-1)
    return np.stack([np.maximum(moved, rescored).min(1), chances.max(1)])


def _divergence(outputs: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    pairs = ((log_softmax(ours), log_softmax(theirs)) for ours, theirs in zip(outputs, expected))
    return float(np.concatenate([(np.exp(theirs) * (theirs - ours)).sum(-1).ravel() for ours, theirs in pairs]).mean())


def _informative(outputs: Iterable[np.ndarray], kind: OutputKind) -> np.ndarray:
    """Return the outputs without the shifts that a softmax ignores, or that all rows' values share."""
    axis = {"class": -1, "tags": -1, "letters": -1, "span": 1}.get(kind)
    joined = np.concatenate([(x if axis is None else x - x.mean(axis, keepdims=True)).ravel() for x in outputs])
    joined = joined.astype(np.float32, copy=False)
    return joined - joined.mean() if kind in ("value", "tensors") and len(joined) > 1 else joined

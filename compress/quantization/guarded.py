"""Quantizing a graph, and raising precision where its outputs would otherwise stray."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import onnx_ir as ir

from compress.choices import OutputKind
from compress.exporting.graphs import start
from compress.quantization.blockwise import Blocks
from compress.quantization.calibration import Choice, calibrate
from compress.quantization.rewriting import Filters, convolutions, rewrite
from compress.quantization.rounding import relative_error
from compress.quantization.schemes import AnyScheme, PerToken, Scheme
from compress.quantization.sites import CHECKED_ROWS, Probe, find_sites
from compress.settings import Quantize
from edge_runtime.graph import Arrays
from edge_runtime.model import log_softmax

# The relative error of the logits. Sound INT8 gives about half of this.
TOLERANCE = 0.04
# A vector has hundreds of outputs, whose errors cancel in any similarity. This is a cosine of 0.995.
VECTOR_TOLERANCE = 0.1
# In nats for each token, which is about half a per cent of perplexity.
DIVERGENCE_TOLERANCE = 0.005
# Convolutions are stored as integers only if that alone uses at most this share of the tolerance.
FILTERS_SHARE = 0.7
FINER_SHARES = (0, 0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    """Every site, the worst first."""
    in_float: int
    """How many of the worst sites stay in float."""
    tables: bool = True
    four_bits: Mapping[str, Blocks] = field(default_factory=dict)
    """Matrices that have been rounded further, whatever their site's scheme."""
    filters: Filters = None

    @property
    def schemes(self) -> dict[str, AnyScheme]:
        return {choice.site.name: choice.scheme for choice in self.choices[self.in_float :]}

    def apply(self, graph: ir.Model) -> ir.Model:
        return rewrite(graph, self.schemes, self.tables, self.four_bits, self.filters)

    def describe(self) -> list[dict[str, object]]:
        return [self._describe(choice, rank >= self.in_float) for rank, choice in enumerate(self.choices)]

    def _describe(self, choice: Choice, is_rounded: bool) -> dict[str, object]:
        precision = "int8" if is_rounded else "fp32"
        is_per_token = isinstance(choice.scheme, Scheme) and isinstance(choice.scheme.activation, PerToken)
        return {
            "weights": list(choice.site.weights),
            "error": round(choice.error, 5),
            "precision": "int4" if self.four_bits.keys() >= choice.site.weights.keys() else precision,
            "per_token": is_rounded and is_per_token,
            "smoothed": is_rounded and choice.factors is not None,
        }


def plan_quantization(
    graph: ir.Model, samples: Sequence[Arrays], settings: Quantize, kind: OutputKind, in_blocks: bool
) -> Plan:
    """Return the lowest precision whose outputs stay close to the float graph's on the samples."""
    sites = find_sites(graph)
    judged = [str(value.name) for value in graph.graph.outputs][: None if kind == "tensors" else 1]
    probe = Probe(graph, sites, samples, judged)
    choices = sorted(calibrate(probe, sites, settings, in_blocks), key=lambda choice: -choice.error)
    expected = list(probe.outputs.values())
    del probe

    def strays(plan: Plan) -> float:
        """As a share of what is tolerated."""
        candidate = start(plan.apply(graph))
        outputs = [{name: x[name] for name in judged} for x in map(candidate.run, samples[:CHECKED_ROWS])]
        return max(_error([x[name] for x in outputs], [x[name] for x in expected], kind) for name in judged)

    untouched = Plan(choices, len(choices), tables=False)
    filters: Filters = None
    if kind == "tensors" and any(convolutions(graph)):
        filters = "int8" if strays(replace(untouched, filters="int8")) <= FILTERS_SHARE else "fp16"
    plans = (replace(plan, filters=filters) for plan in chain(_ever_finer(choices), [untouched]))
    return next((plan for plan in plans if strays(plan) <= 1), untouched)


def _error(outputs: list[np.ndarray], expected: list[np.ndarray], kind: OutputKind) -> float:
    if any(ours.shape != theirs.shape for ours, theirs in zip(outputs, expected)):
        return math.inf
    if kind == "tokens":
        return _divergence(outputs, expected) / DIVERGENCE_TOLERANCE
    error = relative_error(_informative(outputs, kind), _informative(expected, kind))
    return error / (VECTOR_TOLERANCE if kind == "vector" else TOLERANCE) if math.isfinite(error) else math.inf


def _ever_finer(choices: list[Choice]) -> Iterator[Plan]:
    """The worst sites get their finer schemes first, and then float."""
    if any(choice.finer for choice in choices):
        for share in FINER_SHARES:
            count = round(share * len(choices))
            yield Plan([choice.finer or choice for choice in choices[:count]] + choices[count:], 0)
        choices = sorted((choice.finer or choice for choice in choices), key=lambda choice: -choice.error)
    in_float = 0
    while in_float < len(choices):
        yield Plan(choices, in_float)
        in_float = max(in_float + 1, in_float * 3 // 2)
    yield Plan(choices, len(choices))


def _divergence(outputs: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    pairs = ((log_softmax(ours), log_softmax(theirs)) for ours, theirs in zip(outputs, expected))
    return float(np.concatenate([(np.exp(theirs) * (theirs - ours)).sum(-1).ravel() for ours, theirs in pairs]).mean())


def _informative(outputs: Iterable[np.ndarray], kind: OutputKind) -> np.ndarray:
    """Return the outputs without the shifts that a softmax ignores, or that all rows' values share."""
    axis = {"class": -1, "tags": -1, "span": 1}.get(kind)
    joined = np.concatenate([(x if axis is None else x - x.mean(axis, keepdims=True)).ravel() for x in outputs])
    joined = joined.astype(np.float32, copy=False)
    return joined - joined.mean() if kind in ("value", "tensors") and len(joined) > 1 else joined

"""Quantizing a graph, and raising precision where its outputs would otherwise stray."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import onnx_ir as ir

from compress.choices import OutputKind
from compress.exporting.graphs import start
from compress.quantization.blockwise import Blocks, StoredOnly
from compress.quantization.calibration import Choice, calibrate
from compress.quantization.rewriting import Filters, convolutions, rewrite
from compress.quantization.schemes import AnyScheme, PerToken, Scheme
from compress.quantization.sites import CHECKED_ROWS, Probe, find_sites, only
from compress.quantization.straying import straying
from compress.settings import Quantize
from edge_runtime.graph import Arrays

UNSEEN_EVERY = 4
# Convolutions are stored as integers only if that alone uses at most this share of the tolerance.
FILTERS_SHARE = 0.7
FINER_SHARES = (0, 0.1, 0.25, 0.5)
STORED_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)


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
    # A box or a letter takes in the whole of a head's error, and heads are small.
    sites = [site for site in find_sites(graph) if not (site.is_head and kind in ("boxes", "letters"))]
    judged = [str(value.name) for value in graph.graph.outputs][: None if kind in ("tensors", "boxes") else 1]
    # Scales that fit their own sample may fit nothing else, so a part of it is kept from setting them.
    unseen = samples[UNSEEN_EVERY - 1 :: UNSEEN_EVERY]
    seen = [sample for number, sample in enumerate(samples, 1) if number % UNSEEN_EVERY]
    settings = settings if unseen else settings.model_copy(update={"smoothing": 0})
    probe = Probe(graph, sites, seen, judged)
    # Every graph is run on the rows in the same order, so that any random numbers fall alike.
    unseen_outputs = list(map(probe.answer, unseen[:CHECKED_ROWS]))
    choices = sorted(calibrate(probe, sites, settings, in_blocks), key=lambda choice: -choice.error)
    parts = [(unseen, unseen_outputs), (seen, list(probe.outputs.values()))]
    del probe

    def is_close(plan: Plan, share: float = 1) -> bool:
        run = start(plan.apply(graph)).run
        return all(
            straying([only(judged, run(row)) for row in rows[:CHECKED_ROWS]], expected, kind) <= share
            for rows, expected in parts
            if rows
        )

    untouched = Plan(choices, len(choices), tables=False)
    filters: Filters = None
    if kind != "tokens" and any(convolutions(graph)):
        filters = "int8" if is_close(replace(untouched, filters="int8"), FILTERS_SHARE) else "fp16"
    can_store = settings.is_dynamic and kind in ("boxes", "letters", "tensors")
    for plan in chain(_ever_finer(choices, can_store), [untouched]):
        is_finest = not any(choice.finer for choice in plan.choices)
        if is_close(plan := replace(plan, filters=filters), settings.float_above if is_finest else 1):
            return plan
    return untouched


def _ever_finer(choices: list[Choice], can_store: bool) -> Iterator[Plan]:
    """The worst sites get their finer schemes first, then float arithmetic if `can_store`, and then float weights."""
    if any(choice.finer for choice in choices):
        for share in FINER_SHARES:
            count = round(share * len(choices))
            yield Plan([choice.finer or choice for choice in choices[:count]] + choices[count:], 0)
        choices = sorted((choice.finer or choice for choice in choices), key=lambda choice: -choice.error)
    in_float = 0
    if can_store:
        for share in STORED_SHARES:
            count = round(share * len(choices))
            yield Plan(stored := [replace(x, scheme=StoredOnly()) for x in choices[:count]] + choices[count:], 0)
        choices, in_float = stored, 1
    while in_float < len(choices):
        yield Plan(choices, in_float)
        in_float = max(in_float + 1, in_float * 3 // 2)
    yield Plan(choices, len(choices))

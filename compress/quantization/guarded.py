"""Quantizing a graph, and raising precision where its outputs would otherwise stray."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, chain

import onnx_ir as ir

from compress.choices import OutputKind
from compress.exporting.graphs import start
from compress.quantization.blockwise import Blocks
from compress.quantization.calibration import Choice, Fallback, calibrate
from compress.quantization.rewriting import Filters, TableBits, convolutions, rewrite
from compress.quantization.schemes import AnyScheme, PerToken, Scheme
from compress.quantization.sites import CHECKED_ROWS, Probe, find_sites, only
from compress.quantization.straying import straying
from compress.settings import Quantize
from edge_runtime.graph import Arrays

UNSEEN_EVERY = 4
# Convolutions are stored as integers only if that alone uses at most this share of the tolerance.
FILTERS_SHARE = 0.7
# Four-bit words are asked for, and coarser than INT8, so they may use this many times the tolerance.
FOUR_BIT_WORDS_SHARE = 4
FINER_SHARES = (0.1, 0.25, 0.5, 0.75)
# To learn where rounding does harm, the sites are rounded in this many runs of neighbours, each alone, on a few rows.
HARM_GROUPS, HARM_ROWS = 12, 3


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    """Every site, the worst first."""
    in_float: int
    """How many of the worst sites stay in float."""
    tables: TableBits = 8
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
    graph: ir.Model, samples: Sequence[Arrays], settings: Quantize, kind: OutputKind, fallback: Fallback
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
    in_order = calibrate(probe, sites, settings, fallback)
    choices = sorted(in_order, key=lambda choice: -choice.error)
    parts = [(unseen, unseen_outputs), (seen, list(probe.outputs.values()))]
    del probe

    def strayings(plan: Plan, most: int = CHECKED_ROWS) -> Iterator[float]:
        run = start(plan.apply(graph)).run
        for rows, expected in parts:
            if rows:
                yield straying([only(judged, run(row)) for row in rows[:most]], expected[:most], kind)

    def is_close(plan: Plan, share: float = 1) -> bool:
        return all(strayed <= share for strayed in strayings(plan))

    def harm(some: Sequence[Choice]) -> float:
        return next(strayings(Plan(list(some), 0, tables=None), HARM_ROWS))

    def worst_first() -> list[Choice]:
        """A site's own error is a poor guide to its harm, but measuring that is too slow for a search's candidates."""
        return _by_harm(in_order, harm) if fallback == "float arithmetic" and settings.is_dynamic else choices

    def with_fewest_word_bits(plan: Plan) -> Plan:
        smaller = replace(plan, tables=plan.tables and settings.word_bits)
        return smaller if smaller.tables == 4 and next(strayings(smaller)) <= FOUR_BIT_WORDS_SHARE else plan

    untouched = Plan(choices, len(choices), tables=None)
    filters: Filters = None
    if kind != "tokens" and any(convolutions(graph)):
        filters = "int8" if is_close(replace(untouched, filters="int8"), FILTERS_SHARE) else "fp16"
    for plan in chain(_ever_finer(choices, worst_first), [untouched]):
        is_finest = not any(choice.finer for choice in plan.choices)
        if is_close(plan := replace(plan, filters=filters), settings.float_above if is_finest else 1):
            return with_fewest_word_bits(plan)
    return untouched


def _by_harm(choices: list[Choice], harm: Callable[[Sequence[Choice]], float]) -> list[Choice]:
    """Within a group, each site is blamed in proportion to its own error."""
    blame: dict[str, float] = {}
    for group in batched(choices, math.ceil(len(choices) / HARM_GROUPS), strict=False):
        share = harm(group) / max(math.hypot(*(choice.error for choice in group)), 1e-12)
        blame |= {choice.site.name: share * choice.error for choice in group}
    return sorted(choices, key=lambda choice: -blame[choice.site.name])


def _ever_finer(choices: list[Choice], worst_first: Callable[[], list[Choice]]) -> Iterator[Plan]:
    """The worst sites get their finer schemes first, and then float weights."""
    if any(choice.finer for choice in choices):
        yield Plan(choices, 0)
        choices = worst_first()
        for share in FINER_SHARES:
            count = round(share * len(choices))
            yield Plan([choice.finer or choice for choice in choices[:count]] + choices[count:], 0)
        choices = sorted((choice.finer or choice for choice in choices), key=lambda choice: -choice.error)
    in_float = 0
    while in_float < len(choices):
        yield Plan(choices, in_float)
        in_float = max(in_float + 1, in_float * 3 // 2)
    yield Plan(choices, len(choices))

"""The limits that a check holds a candidate to, and a sentence for each that says how it fared."""

import math
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from compress.measure.comparison import CLASS_ROWS
from compress.measure.verdict import FEWEST_ROWS, SECOND_METRIC_ALLOWANCE
from compress.results import Comparison, Outcome, Slice
from compress.settings import Strict

Points = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]

SLICE_ROWS = 20
# If no row of n changes, fewer than 3 in n do in general, with 95% confidence.
RULE_OF_THREE = 3
ROUNDING = 1e-9


class Limits(Strict):
    max_drop: Points = 1.0
    strict: bool = False
    min_agreement: Annotated[float, Field(ge=0, le=100)] | None = None
    max_class_drop: Points | None = None
    max_slice_drop: Points | None = None
    max_size: Positive | None = None
    max_latency_ratio: Positive | None = None

    @property
    def rows_needed(self) -> int:
        """Enough that one row is worth no more than the limit."""
        worth = 100 * (RULE_OF_THREE if self.strict else 1)
        return max(FEWEST_ROWS, math.ceil(worth / self.max_drop - ROUNDING) if self.max_drop else 0)


def accuracy_outcomes(seen: Comparison, limits: Limits, advisory: tuple[str, ...]) -> Iterator[Outcome]:
    yield Outcome(name="finite outputs", passed=seen.finite, detail="all numbers" if seen.finite else "NaN or infinite")
    detail = f"{seen.examples:,} rows, and this limit needs {limits.rows_needed:,}"
    yield Outcome(name="enough rows", passed=seen.examples >= limits.rows_needed, detail=detail)
    if not seen.finite:
        return
    if seen.drop is None or seen.interval is None:
        yield at_most(f"estimated {seen.metric} drop", seen.estimated_drop, limits.max_drop, f" {seen.unit}")
    else:
        yield at_most(f"{seen.metric} drop", seen.drop, limits.max_drop, f" {seen.unit}")
        if limits.strict:
            yield _interval(seen.drop, seen.interval[1], seen.examples, limits.max_drop)
    for name, drop in seen.second_drops.items():
        if name not in advisory and name.lower() != seen.metric:
            yield at_most(f"{name} drop", drop, SECOND_METRIC_ALLOWANCE * limits.max_drop)
    if seen.classes:
        detail = (
            f"over half of the right answers are lost for {', '.join(seen.collapsed)}" if seen.collapsed else "none"
        )
        yield Outcome(name="collapsed classes", passed=not seen.collapsed, detail=detail)
    if limits.min_agreement is not None:
        detail = f"{seen.agreement:.2f}%, and the least allowed is {limits.min_agreement:g}"
        yield Outcome(name="agreement", passed=seen.agreement >= limits.min_agreement - ROUNDING, detail=detail)
    if limits.max_class_drop is not None:
        drops = {x.name: x.drop for x in seen.classes if x.support >= CLASS_ROWS}
        yield from _each("F1 drop in class", drops, limits.max_class_drop, CLASS_ROWS)


def slice_outcomes(slices: list[Slice], limits: Limits) -> Iterator[Outcome]:
    drops = {part.name: part.drop for part in slices if part.examples >= SLICE_ROWS and part.drop is not None}
    limit = limits.max_drop if limits.max_slice_drop is None else limits.max_slice_drop
    return _each("drop in slice", drops, limit, SLICE_ROWS)


def at_most(name: str, value: float, limit: float, unit: str = " points") -> Outcome:
    return Outcome(name=name, passed=value <= limit + ROUNDING, detail=f"{value:.2f}{unit}, and the limit is {limit:g}")


def _interval(drop: float, high: float, rows: int, limit: float) -> Outcome:
    outcome = at_most("top of the 95% interval", high, limit)
    if not outcome.passed and drop < limit:
        outcome.detail += (
            f". At this drop, about {math.ceil(rows * ((high - drop) / (limit - drop)) ** 2):,} rows would tell"
        )
    return outcome


def _each(what: str, drops: dict[str, float], limit: float, fewest: int) -> Iterator[Outcome]:
    if not drops:
        yield Outcome(name=what, passed=False, detail=f"none has the {fewest} rows that it takes to tell")
    yield from (at_most(f"{what} {name}", drop, limit) for name, drop in drops.items())

"""Watching activations stream past, and choosing each site's scheme from what was seen."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import rel_entr

from compress.choices import Calibration
from compress.model.architecture import SCORING_TABLE
from compress.quantization.blockwise import Blockwise, StoredOnly
from compress.quantization.rounding import relative_error, smoothing_factors
from compress.quantization.schemes import AnyScheme, FixedRange, FusedRange, PerRow, PerToken, Scheme
from compress.quantization.shortlist import Shortlist
from compress.quantization.sites import Probe, Site
from compress.quantization.smoothing import Smoothed
from compress.settings import Quantize

KEPT_TOKENS = 384
KEPT_PER_ROW = 12
BINS = 2048
PERCENTILE = 99.999
# Smoothing costs a node, so it has to cut the site's error by this factor.
SMOOTHING_GAIN = 1.3
# Room in a fixed range for activations larger than the sample's.
HEADROOM = 1.1
# A site whose error is this many times larger with one scale for each token has outliers that blocks contain.
WIDE_RANGE = 2

Fallback = Literal["blocks", "float arithmetic"] | None
"""What an encoder's site gets, short of float weights, if a scale for each token is too coarse for it."""


@dataclass
class Observed:
    """Each channel's range at one site, and a few of its tokens."""

    low: np.ndarray
    high: np.ndarray
    tokens: np.ndarray

    def add(self, x: np.ndarray) -> None:
        self.low, self.high = np.minimum(self.low, x.min(0)), np.maximum(self.high, x.max(0))
        if len(self.tokens) < KEPT_TOKENS:
            spread = np.linspace(0, len(x) - 1, min(len(x), KEPT_PER_ROW)).astype(int)
            self.tokens = np.concatenate([self.tokens, x[spread]])

    def span(self, factors: np.ndarray | None) -> tuple[float, float]:
        scale = 1 if factors is None else factors
        return min(float((self.low * scale).min()), 0.0), max(float((self.high * scale).max()), 1e-6)


@dataclass(frozen=True)
class Choice:
    site: Site
    scheme: AnyScheme
    error: float
    """The relative error of the site's products."""
    finer: Choice | None = None
    """A slower scheme of less error, to try before float."""

    @property
    def factors(self) -> np.ndarray | None:
        return self.scheme.factors if isinstance(self.scheme, Smoothed) else None


def observe(probe: Probe, sites: Sequence[Site]) -> dict[str, Observed]:
    """Sites with the same weights are observed as one, so that they get one scheme and are still stored once."""
    twins = {site.name: tuple(zlib.crc32(w.tobytes()) for w in site.weights.values()) for site in sites}
    shared: dict[object, Observed] = {}
    for values in probe:
        for site in sites:
            x = values[site.name]
            shared.setdefault(twins[site.name], Observed(x[0].copy(), x[0].copy(), x[:0].copy())).add(x)
    return {name: shared[twin] for name, twin in twins.items()}


def calibrate(probe: Probe, sites: Sequence[Site], settings: Quantize, fallback: Fallback) -> list[Choice]:
    seen = observe(probe, sites)
    choose = partial(_choose_with_fallback, fallback) if fallback and settings.is_dynamic else _choose
    choices = [choose(site, seen[site.name], settings) for site in sites]
    if not settings.is_fused and settings.calibration != "minmax":
        choices = _clip(probe, choices, seen, settings.calibration)
    return choices


def _choose(site: Site, seen: Observed, settings: Quantize) -> Choice:
    def best(activation: Callable[[float, float], PerToken | PerRow | FixedRange]) -> Choice:
        plain = _measure(site, Scheme(activation(*seen.span(None))), seen)
        if settings.smoothing == 0 or site.is_tied:
            return plain
        factors = _factors(site, seen, settings)
        smoothed = _measure(site, Scheme(activation(*seen.span(factors)), factors=factors), seen)
        return smoothed if smoothed.error * SMOOTHING_GAIN < plain.error else plain

    if not settings.is_fused:
        return best(FixedRange.spanning)
    per_token = best(lambda low, high: PerToken())
    if settings.is_dynamic:
        return replace(best(lambda low, high: PerRow()), finer=per_token) if settings.target == "web" else per_token
    return replace(best(lambda low, high: FusedRange.spanning(HEADROOM * low, HEADROOM * high)), finer=per_token)


def _choose_with_fallback(fallback: Fallback, site: Site, seen: Observed, settings: Quantize) -> Choice:
    """`PerToken` is the faster in an encoder, and anywhere on the web. It is chosen there unless the range is wide."""
    is_native = settings.target != "web"
    if is_native and site.is_stepwise and (table := site.weights.get(SCORING_TABLE)) is not None:
        return _measure(site, Shortlist.of(table, seen.tokens) if Shortlist.suits(table) else Scheme(PerToken()), seen)
    blockwise = _measure(site, Blockwise(), seen)
    if is_native and fallback == "blocks":
        smoothed = _measure(site, Blockwise(factors=_factors(site, seen, settings)), seen)
        finer = smoothed if smoothed.error < blockwise.error and not site.is_tied else blockwise
    else:
        finer = _measure(site, StoredOnly(), seen)
    if is_native and site.is_stepwise:
        return replace(blockwise, finer=finer)
    per_token = _choose(site, seen, settings.model_copy(update={"target": "cpu"}))
    return finer if per_token.error > WIDE_RANGE * blockwise.error else replace(per_token, finer=finer)


def _factors(site: Site, seen: Observed, settings: Quantize) -> np.ndarray:
    return smoothing_factors(np.maximum(-seen.low, seen.high), np.abs(site.joined()).max(1), settings.smoothing)


def _measure(site: Site, scheme: AnyScheme, seen: Observed) -> Choice:
    weight = site.joined()
    exact = seen.tokens @ weight
    # What all tokens share carries no information, and a constant outlier would otherwise hide the error.
    shared = exact.mean(0) if len(exact) > 1 else 0
    return Choice(site, scheme, relative_error(scheme.simulate(seen.tokens, weight) - shared, exact - shared))


def _clip(probe: Probe, choices: list[Choice], seen: dict[str, Observed], method: Calibration) -> list[Choice]:
    """Narrow each range to what a histogram of magnitudes says is worth keeping."""
    spans = [seen[choice.site.name].span(choice.factors) for choice in choices]
    histograms = np.zeros((len(choices), BINS))
    for values in probe:
        for choice, (low, high), histogram in zip(choices, spans, histograms):
            x, factors = values[choice.site.name], choice.factors
            bins = np.abs(x if factors is None else x * factors) * (BINS / max(-low, high))
            histogram += np.bincount(bins.astype(np.int32).ravel().clip(max=BINS - 1), minlength=BINS)
    clipped = []
    for choice, (low, high), histogram in zip(choices, spans, histograms):
        bins_kept = percentile_bins(histogram) if method == "percentile" else entropy_bins(histogram)
        limit = max(-low, high) * bins_kept / BINS
        scheme = Scheme(FixedRange.spanning(max(low, -limit), min(high, limit)), factors=choice.factors)
        clipped.append(_measure(choice.site, scheme, seen[choice.site.name]))
    return clipped


def percentile_bins(histogram: np.ndarray) -> int:
    return int(np.searchsorted(histogram.cumsum(), histogram.sum() * PERCENTILE / 100)) + 1


def entropy_bins(histogram: np.ndarray, levels: int = 128) -> int:
    """Return how many bins to keep so that rounding them to `levels` changes the distribution least."""
    # A spike at zero, as after ReLU or GELU, is stored exactly and must not steer the choice.
    histogram = np.concatenate([histogram[1:2], histogram[1:]]) + 1e-9

    def divergence(kept: int) -> float:
        clipped = histogram[:kept].copy()
        clipped[-1] += histogram[kept:].sum()
        coarse = histogram[:kept].reshape(levels, -1).mean(1).repeat(kept // levels)
        return float(rel_entr(clipped / clipped.sum(), coarse / coarse.sum()).sum())

    return min(range(levels, len(histogram) + 1, levels), key=divergence)

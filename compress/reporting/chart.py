"""The report's plot, as inline SVG that takes its colours from the page, so that it suits light and dark."""

import io
import re

from compress.reporting.steps import is_chosen, loss, milliseconds
from compress.results import Report

# matplotlib needs real colours, so these stand in for the page's variables.
INK, LINE, GOOD, BAD, PAPER = (f"#00000{digit}" for digit in "12345")
_VARIABLES = {INK: "--muted", LINE: "--line", GOOD: "--good", BAD: "--bad", PAPER: "--paper"}
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color", "xtick.color", "ytick.color"), LINE),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "text.parse_math", "legend.frameon"), False),
    **{"svg.fonttype": "none", "svg.hashsalt": "compress", "font.size": 9, "axes.grid": True, "axes.axisbelow": True},
}


def accuracy_against_latency(run: Report) -> str:
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    seen, original_ms = run.chosen.comparison, run.table[0].p50_ms
    top = seen.original_score or 0
    points = [(milliseconds(c, run), top - loss(c), c) for c in run.candidates if c.comparison.finite]
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.8, 3), layout="constrained")
        axes = figure.subplots()
        if run.max_drop is not None:
            axes.axhline(top - run.max_drop, color=BAD, linestyle="--", linewidth=0.8, label="limit")
        axes.scatter([original_ms], [top], marker="s", s=30, color=INK, label="original")
        for passed, label, colour, fill in ((False, "fails", BAD, PAPER), (True, "passes", GOOD, GOOD)):
            if some := [(x, y) for x, y, candidate in points if candidate.passed == passed]:
                xs, ys = zip(*some)
                axes.scatter(xs, ys, s=24, edgecolors=colour, facecolors=fill, label=label)
        for x, y, candidate in points:
            if is_chosen(candidate, run):
                axes.scatter([x], [y], s=130, facecolors="none", edgecolors=GOOD if run.passed else BAD, label="chosen")
        axes.set(xscale="log", xlabel="Median latency, ms")
        axes.set_ylabel(seen.metric if seen.drop is not None else f"Estimated change in {seen.metric}")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        axes.xaxis.set_minor_locator(ticker.NullLocator())
        axes.margins(0.08)
        figure.legend(loc="outside upper center", ncols=5, handletextpad=0.3, columnspacing=1, handlelength=1.6)
        figure.savefig(
            drawing := io.StringIO(),
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    inside = re.split(r"<svg[^>]*(viewBox=\"[^\"]*\")[^>]*>", drawing.getvalue())
    svg = f'<svg {inside[1]} role="img" aria-label="Score against latency for every candidate">{inside[2]}'
    svg = re.sub(r"<style.*?</style>", "", svg, flags=re.DOTALL)
    return re.sub("|".join(_VARIABLES), lambda colour: f"var({_VARIABLES[colour[0]]})", svg)

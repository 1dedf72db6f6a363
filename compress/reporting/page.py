"""Results as one page that needs no network and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from compress.gate import formats
from compress.reporting import chart, steps
from compress.results import Benchmark, Check, Emulation, Evaluation, Report

Result = Report | Check | Benchmark | Emulation | Evaluation

MARK = '<meta name="generator" content="compress">'


def render(*results: Result) -> str:
    def all_of[Kind](kind: type[Kind]) -> list[Kind]:
        return [result for result in results if isinstance(result, kind)]

    loader = PackageLoader(__package__, "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value, digits=2: "–" if value is None else f"{value:z,.{digits}f}"
    environment.filters["change"] = lambda value: "–" if value is None else f"{value:+z.2f}".replace("-", "−")
    environment.globals |= {"headline": formats.headline, "changes": formats.changes, "steps_of": steps.steps_of}
    environment.globals |= {"is_chosen": steps.is_chosen, "milliseconds": steps.milliseconds}
    environment.globals["plot"] = lambda run: Markup(chart.accuracy_against_latency(run))
    return environment.get_template("page.html").render(
        mark=Markup(MARK),
        runs=all_of(Report),
        checks=all_of(Check),
        benchmarks=all_of(Benchmark),
        emulations=all_of(Emulation),
        evaluations=all_of(Evaluation),
    )

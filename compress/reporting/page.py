"""A run's report, as one page that needs no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from compress.results import Report


def render(report: Report) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html.jinja").render(report=report)

"""For pytest, or any test runner."""

from typing import Any

from compress.gate.formats import as_text
from compress.results import Check
from compress.sources import Model
from compress.verbs.arguments import Data
from compress.verbs.check import check


def assert_check(candidate: Model, baseline: Model, data: Data, **options: Any) -> Check:
    """Fail the test, with every limit's figure, unless `compress.check` passes."""
    __tracebackhide__ = True
    result = check(candidate, baseline, data, **options)
    if not result.passed:
        raise AssertionError(as_text(result))
    return result

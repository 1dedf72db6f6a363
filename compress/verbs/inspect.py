from typing import Any

from compress.measure.description import describe
from compress.results import Description
from compress.sources import Model, Source


def inspect(model: Model, *, tokenizer: Any = None) -> Description:
    """Say what a model is: its task, labels, precision and sizes."""
    return describe(Source(model, tokenizer))

from collections.abc import Sequence
from typing import Any

from compress.errors import InputError
from compress.sources import Model, Source
from edge_runtime.text import Text


def predict(model: Model, inputs: str | Sequence[Text], *, top_k: int | None = None, tokenizer: Any = None) -> Any:
    """Return the answer to a text, or a list of answers to a list, as `edge_runtime` gives them."""
    predictor = Source(model, tokenizer).predictor()
    try:
        return predictor(inputs, top_k=top_k)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error

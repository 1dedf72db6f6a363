from collections.abc import Sequence
from inspect import signature
from typing import Any

from compress.choices import Task
from compress.errors import InputError
from compress.sources import Model, Source
from edge_runtime.text import Text

PAIRED_TASKS = ("question-answering", "reranking")


def predict(
    model: Model,
    inputs: str | Sequence[Text],
    pair: str | None = None,
    *,
    task: Task | None = None,
    tokenizer: Any = None,
    **options: Any,
) -> Any:
    """Return the answer to a text, or a list of answers to a list, as `edge_runtime` gives them.

    `pair` goes with each input. Where the task needs pairs and has none, the first text goes with each other one.
    `options` are those of the runtime's call, such as `top_k`.
    """
    predictor = Source(model, tokenizer, task=task).predictor()
    options = {name: value for name, value in options.items() if value is not None}
    if foreign := options.keys() - signature(predictor).parameters.keys():
        hint = " Add --task zero-shot-classification." if "labels" in foreign else ""
        raise InputError(f"A model for {predictor.task} does not take --{min(foreign).replace('_', '-')}.{hint}")
    texts: list[Any] = [inputs] if isinstance(inputs, str) else list(inputs)
    if pair is not None:
        texts = [(text, pair) for text in texts]
    elif predictor.task in PAIRED_TASKS and len(texts) > 1 and all(isinstance(text, str) for text in texts):
        texts = [(texts[0], text) for text in texts[1:]]
    try:
        answers = predictor(texts, **options)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    return answers[0] if isinstance(inputs, str) else answers

from collections.abc import Sequence
from inspect import signature
from typing import Any

from compress.choices import Task
from compress.data.ids import checked_ids, reads_ids
from compress.errors import InputError
from compress.sources import Model, Source
from compress.tasks import task_of
from edge_runtime import Generator
from edge_runtime.controls import Controls
from edge_runtime.media import is_one
from edge_runtime.text import Text


def predict(
    model: Model,
    inputs: str | Sequence[Text],
    pair: str | None = None,
    *,
    task: Task | None = None,
    prefix: str | None = None,
    chat: bool = False,
    stream: bool = False,
    tokenizer: Any = None,
    **options: Any,
) -> Any:
    """Return the answer to a text, or a list of answers to a list, as `edge_runtime` gives them.

    `pair` goes with each input. Where the task needs pairs and has none, the first text goes with each other one.
    `options` are those of the runtime's call, such as `top_k`.
    With `chat`, each text is a user's message. With `stream`, each answer is an iterator of its pieces.
    """
    zero_shot: dict[str, Any] = {name: options.get(name) for name in ("labels", "template")}
    source = Source(model, tokenizer, task=task, prefix=prefix, **zero_shot)
    predictor = source.predictor()
    # CLIP has taken its labels in already.
    has_taken = predictor.task == "image-classification" and predictor.labels == list(source.labels or ())
    options = {name: x for name, x in options.items() if x is not None and not (has_taken and name in zero_shot)}
    known = set(signature(predictor).parameters)
    if isinstance(predictor, Generator):
        known |= {*signature(Controls).parameters, "chat", "stream"}
    if foreign := {*options, *["chat"] * chat, *["stream"] * stream} - known:
        hint = " Add --task zero-shot-classification." if "labels" in foreign else ""
        raise InputError(f"A model for {predictor.task} does not take --{min(foreign).replace('_', '-')}.{hint}")
    texts: list[Any] = [inputs] if is_one(inputs) else list(inputs)
    if reads_ids(predictor.settings):
        texts = checked_ids(texts, predictor.settings)
    if pair is not None:
        texts = [(text, pair) for text in texts]
    elif task_of(predictor).text_counts == (2,) and len(texts) > 1 and all(isinstance(text, str) for text in texts):
        texts = [(texts[0], text) for text in texts[1:]]
    texts = [[{"role": "user", "content": text}] for text in texts] if chat else texts
    try:
        if stream and isinstance(predictor, Generator):
            answers = [predictor.stream(text, **options) for text in texts]
        else:
            answers = predictor(texts, **options)
    except (TypeError, ValueError, OverflowError, ImportError) as error:
        raise InputError(str(error)) from error
    return answers[0] if is_one(inputs) else answers

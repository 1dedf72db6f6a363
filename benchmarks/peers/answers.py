"""The question-answering pipeline's answers. transformers 5 no longer has that pipeline."""

from typing import Any

import transformers


def answers(model: str, pairs: list[list[str]]) -> Any:
    pipeline: Any = transformers.pipeline("question-answering", model)  # type: ignore[call-overload]
    return [pipeline(question=question, context=context) for question, context in pairs]

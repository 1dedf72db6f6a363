"""A conversation as the text that a model was trained on. The template is the model's, so it runs in a sandbox."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from edge_runtime.model import Settings

Conversation = Sequence[Mapping[str, Any]]
"""Messages, each with a `role` and its `content`."""


def is_conversation(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) > 0 and all(isinstance(part, Mapping) for part in item)


def render(conversation: Conversation, settings: Settings) -> str:
    if not settings.get("chat_template"):
        raise ValueError("The model has no chat template. Give it plain text.")
    if not all("role" in message and "content" in message for message in conversation):
        raise ValueError("Each message needs a 'role' and a 'content'.")
    try:
        import jinja2
    except ModuleNotFoundError as error:
        raise ImportError('Chat needs an extra. Run: pip install "./edge_runtime[chat]"') from error
    try:
        template = _compiled(settings["chat_template"])
        return str(template.render(messages=conversation, add_generation_prompt=True, **settings["special_tokens"]))
    except (jinja2.TemplateError, OverflowError) as error:
        raise ValueError(f"The model's chat template failed: {error}") from error


@lru_cache(8)
def _compiled(source: str) -> Any:
    from jinja2 import TemplateError, sandbox

    def raise_exception(message: str) -> None:
        raise TemplateError(message)

    extensions = ["jinja2.ext.loopcontrols"]
    environment = sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    environment.globals.update(raise_exception=raise_exception, strftime_now=lambda form: datetime.now().strftime(form))
    return environment.from_string(source)

"""A conversation as the text that a model was trained on. The template is the model's, so it runs in a sandbox."""

import json
from collections.abc import Mapping, Sequence, Sized
from datetime import datetime
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

from edge_runtime.model import Settings

Conversation = Sequence[Mapping[str, Any]]
"""Messages, each with a `role` and its `content`."""

# The most that a template may count through with `range`, and the longest text or list that `*` may give it.
MOST_STEPS = 10**6


def is_conversation(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) > 0 and all(isinstance(part, Mapping) for part in item)


def render(conversation: Conversation, settings: Settings) -> str:
    if not settings.get("chat_template"):
        raise ValueError("The model has no chat template. Give it plain text.")
    if not all("role" in message and "content" in message for message in conversation):
        raise ValueError("Each message needs a 'role' and a 'content'.")
    if find_spec("jinja2") is None:
        raise ImportError('Chat needs an extra. Run: pip install "./edge_runtime[chat]"')
    try:
        given = {"messages": conversation, "add_generation_prompt": True, "range": partial(_counted_range, [0])}
        return str(_compiled(settings["chat_template"]).render(given | settings["special_tokens"]))
    except Exception as error:  # the template is a program, and may fail in any way
        raise ValueError(f"The model's chat template failed: {error}") from error


def _counted_range(steps: list[int], *bounds: int) -> range:
    steps[0] += len(range(*bounds))
    if steps[0] > MOST_STEPS:
        raise OverflowError(f"it counts past {MOST_STEPS:,}")
    return range(*bounds)


def _limited(left: Any, right: Any, operator: str) -> Any:
    sizes = [len(side) if isinstance(side, Sized) else abs(side) for side in (left, right)]
    if (sizes[0] * sizes[1] if operator == "*" else float(sizes[0]) ** sizes[1]) > MOST_STEPS:
        raise OverflowError(f"it multiplies past {MOST_STEPS:,}")
    return left * right if operator == "*" else left**right


@lru_cache(8)
def _compiled(source: str) -> Any:
    from jinja2 import TemplateError, sandbox

    def raise_exception(message: str) -> None:
        raise TemplateError(message)

    extensions = ["jinja2.ext.loopcontrols"]
    environment = sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.intercepted_binops = frozenset(("*", "**"))
    environment.binop_table |= {name: partial(_limited, operator=name) for name in environment.intercepted_binops}
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    environment.globals.update(raise_exception=raise_exception, strftime_now=lambda form: datetime.now().strftime(form))
    return environment.from_string(source)

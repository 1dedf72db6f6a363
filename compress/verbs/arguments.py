"""The keyword arguments that several verbs take, and how they become a recipe."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from compress.choices import Precision, Task
from compress.data.examples import Columns
from compress.errors import InputError
from compress.progress import Clock
from compress.recipe import Recipe, make_recipe
from compress.settings import Training, parse_duration
from compress.sources import Model, Source

DEFAULT_BUDGET = "15m"

Data = str | Path | Iterable[Any]
"""A file, a `datasets` folder or id, a DataFrame, a `datasets.Dataset`, or a list of texts or of dictionaries."""
Duration = str | float
"""Such as `15m`, or a number of seconds."""


class Reading(TypedDict, total=False):
    example_inputs: Any
    task: Task | None
    text_column: str | None
    pair_column: str | None
    label_column: str | None
    no_labels: bool | None
    encoding: str | None
    labels: str | Sequence[str] | None
    template: str | None
    prefix: str | None
    num_beams: int | None
    max_new_tokens: int | None
    language: str | None
    translate: bool | None


class Learning(Reading, total=False):
    more_data: Sequence[str | Path] | None
    languages: str | Sequence[str] | None
    seed: int | None
    temperature: float | None
    logit_weight: float | None
    hidden_weight: float | None
    attention_weight: float | None
    label_weight: float | None
    learning_rate: float | None
    batch_tokens: int | None
    accumulate: int | None
    precision: Precision | None


def recipe_from(options: Mapping[str, Any], base: Mapping[str, Any] | None = None, what: str = "Settings") -> Recipe:
    """Sort flat keyword arguments into a recipe's sections. `None` leaves a setting as it is."""
    fields = dict(base or {})
    for name, value in given(options).items():
        if name == "example_inputs":
            continue
        section = "columns" if name in Columns.model_fields else "training" if name in Training.model_fields else None
        if section is None:
            fields[name] = value
        else:
            fields[section] = {**(fields.get(section) or {}), name: value}
    return make_recipe(fields, what)


def source_of(
    model: Model, tokenizer: Any, recipe: Recipe, options: Mapping[str, Any], clock: Clock | None = None
) -> Source:
    chosen = {"task": recipe.task, "prefix": recipe.prefix, "example_inputs": options.get("example_inputs")}
    chosen |= {"labels": recipe.columns.labels, "template": recipe.columns.template}
    return Source(model, tokenizer, recipe.revision, clock or Clock(), **chosen)


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def start_clock(budget: Duration | None, steps: int | None = None) -> Clock:
    if budget is not None and steps is not None:
        raise InputError("Give either --budget or --steps, not both.")
    if steps is not None and steps < 1:
        raise InputError(f"--steps must be at least 1, not {steps}.")
    return Clock(math.inf if budget is None else parse_duration(budget))

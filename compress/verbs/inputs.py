"""Opening a verb's data."""

from dataclasses import replace
from pathlib import Path

from compress.data.examples import Columns, Examples
from compress.data.suffixes import FORMS
from compress.errors import InputError
from compress.progress import log
from compress.recipe import Recipe
from compress.tasks import task_of
from compress.tasks.task import Described
from compress.verbs.arguments import Data


def read_training(data: Data, recipe: Recipe, model: Described) -> Examples:
    task = task_of(model)
    examples = task.read(data, recipe.columns)
    if recipe.training.label_weight and task.classes_to_learn(examples) is None:
        raise InputError("--label-weight needs labels, in a task that picks one of them for each row.")
    if not recipe.more_data:
        return examples
    log.info("Further files only give the teacher more to answer, so labels in them are not read")
    columns = recipe.columns.model_copy(update={"labels": examples.options.get("labels", recipe.columns.labels)})
    more = (task.read(file, _for_inputs_only(file, columns)) for file in recipe.more_data)
    return replace(examples, unlabelled=[text for rows in more for text in rows.texts])


def _for_inputs_only(file: str, columns: Columns) -> Columns:
    """Plain text has none of the columns that were named for the first file."""
    named = ["label_column"] + ["text_column", "pair_column"] * (FORMS.get(Path(file).suffix.lower()) == "text")
    return columns.model_copy(update={"no_labels": True, **dict.fromkeys(named)})


def read_judging(data: Data, recipe: Recipe, model: Described, slice_column: str | None = None) -> Examples:
    return task_of(model).read(data, recipe.columns, "validation", slice_column)


def without(examples: Examples, judged: Examples | None) -> Examples:
    """Return the distinct rows that do not also judge."""
    kept = examples.distinct(excluding=judged.texts if judged else ())
    if not kept:
        raise InputError("Every row of --data is also in --eval. Judge by rows that nothing trains on.")
    return kept

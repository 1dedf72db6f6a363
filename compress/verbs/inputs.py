"""Opening a verb's data."""

from compress.data.examples import Examples
from compress.errors import InputError
from compress.recipe import Recipe
from compress.tasks import task_of
from compress.tasks.task import Described
from compress.verbs.arguments import Data


def read_training(data: Data, recipe: Recipe, model: Described) -> Examples:
    task = task_of(model)
    examples = task.read(data, recipe.columns)
    if recipe.training.label_weight and task.classes_to_learn(examples) is None:
        raise InputError("--label-weight needs labels, in a task that picks one of them for each row.")
    return examples


def read_judging(data: Data, recipe: Recipe, model: Described, slice_column: str | None = None) -> Examples:
    return task_of(model).read(data, recipe.columns, "validation", slice_column)


def without(examples: Examples, judged: Examples | None) -> Examples:
    """Return the distinct rows that do not also judge."""
    kept = examples.distinct(excluding=judged.texts if judged else ())
    if not kept:
        raise InputError("Every row of --data is also in --eval. Judge by rows that nothing trains on.")
    return kept

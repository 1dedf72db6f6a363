"""Opening a verb's model and data, the quick checks first."""

from collections.abc import Sequence
from pathlib import Path

from compress.data.examples import Examples
from compress.errors import InputError
from compress.recipe import Recipe
from compress.verbs.arguments import Data


def check_exists(*data: Data | None) -> None:
    for path in data:
        if isinstance(path, str | Path) and not Path(path).is_file():
            raise InputError(f"There is no file {path}.")


def read_examples(data: Data, recipe: Recipe, labels: Sequence[str]) -> Examples:
    from compress.tasks import classification

    examples = classification.read(data, recipe.columns, labels)
    if recipe.training.label_weight and examples.labels is None:
        raise InputError("--label-weight needs labels, and the data has none.")
    return examples


def without(examples: Examples, judged: Examples | None) -> Examples:
    """Return the distinct rows that do not also judge."""
    kept = examples.distinct(excluding=judged.texts if judged else ())
    if not kept:
        raise InputError("Every row of --data is also in --eval. Judge by rows that nothing trains on.")
    return kept

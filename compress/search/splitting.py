"""Choosing the rows that train and the rows that judge."""

from dataclasses import dataclass

import numpy as np

from compress.choices import Metric
from compress.data.examples import Examples
from compress.errors import InputError
from compress.measure.verdict import FEWEST_ROWS
from compress.model.building import block_weights
from compress.model.checkpoint import Checkpoint
from compress.recipe import Recipe
from compress.tasks import task_of

FEWEST_TRAINING_ROWS = 20
SET_ASIDE = 0.2
# Every candidate answers every judging row, so their number follows the budget and the model's arithmetic.
JUDGED_PRODUCTS_PER_SECOND = 4e9
JUDGED_ROWS = (1000, 10_000)
# The lower limit gives way where it would cost more than this many times what the budget affords.
FEWEST_ROWS_STRETCH = 4


@dataclass(frozen=True)
class Split:
    train: Examples
    judged: Examples
    set_aside: bool
    metric: Metric


def split(data: Examples, held: Examples | None, model: Checkpoint, recipe: Recipe, budget: float) -> Split:
    """Return rows to train on and rows to judge by, with no text in both."""
    pool = data.distinct() if held is None else held
    needed = FEWEST_ROWS + (FEWEST_TRAINING_ROWS if held is None else 0)
    if (distinct := len(pool.distinct().units)) < needed:
        has = f"{'--data' if held is None else '--eval'} has {distinct} distinct"
        rows = "queries" if pool.grouped else "rows"
        raise InputError(f"{has} {rows}, too few to judge accuracy by. It needs at least {needed}.")
    # Rows that are set aside are judged twice, the second time perturbed.
    wanted = recipe.judged_rows or _affordable(pool, model, budget / 2 if held is None else budget)
    available = max(round(SET_ASIDE * len(pool.units)), FEWEST_ROWS) if held is None else len(pool.units)
    judged = pool.set_aside(min(wanted, available), seed=0)
    train = data.distinct(excluding=judged.texts if held is None else held.texts)
    if len(train) < FEWEST_TRAINING_ROWS:
        raise InputError(
            f"--data has {len(train)} distinct rows that are not in --eval. It needs at least {FEWEST_TRAINING_ROWS}."
        )
    return Split(train, judged, held is None, task_of(model.interface).metric(recipe.metric, judged))


def _affordable(pool: Examples, model: Checkpoint, seconds: float) -> int:
    sample = pool.set_aside(256, seed=0)
    tokens = sum(len(row.ids) for row in model.interface.encoder.encode(task_of(model.interface).inputs(sample)))
    rows = seconds * JUDGED_PRODUCTS_PER_SECOND / max(block_weights(model.model) * tokens / len(sample.units), 1)
    fewest = np.clip(FEWEST_ROWS_STRETCH * rows, FEWEST_ROWS, JUDGED_ROWS[0])
    return int(np.clip(rows, fewest, JUDGED_ROWS[1]))

from typing import Any, Unpack

from compress.choices import Metric
from compress.data.opening import check_exists
from compress.errors import CompressError, InputError
from compress.results import Evaluation
from compress.sources import Model, Source
from compress.verbs.arguments import Data, Reading, recipe_from


def eval(
    model: Model, data: Data, *, metric: Metric | None = None, tokenizer: Any = None, **options: Unpack[Reading]
) -> Evaluation:
    """Score a model on labelled rows."""
    recipe = recipe_from({"metric": metric, **options})
    check_exists(data)

    from compress.measure.comparison import Reference, is_finite
    from compress.verbs.inputs import read_judging

    source = Source(model, tokenizer, task=recipe.task)
    predictor = source.predictor()
    examples = read_judging(data, recipe, predictor)
    if examples.labels is None:
        raise InputError("A score needs labels, and the data has none. Add a column 'label', or use --label-column.")
    seen = Reference.of(predictor, examples, metric)
    if not is_finite(seen.outputs):
        raise CompressError(f"{source.name} gives NaN or infinite outputs, so it has no score.")
    scores = {name: seen.task.sheet(name, seen.outputs, examples).score for name in seen.task.metrics_for(examples)}
    return Evaluation(
        metric=seen.metric,
        score=scores[seen.metric],
        examples=len(examples.units),
        macro_f1=scores.get("macro-f1"),
        other_scores={name: score for name, score in scores.items() if name != seen.metric},
        truncated=seen.outputs["truncated"].sum(),
    )

from typing import Any, Unpack

import numpy as np

from compress.choices import Metric
from compress.errors import CompressError, InputError
from compress.results import Evaluation
from compress.sources import Model, Source
from compress.tasks import classification
from compress.verbs.arguments import Data, Reading, recipe_from
from compress.verbs.inputs import check_exists, read_examples

ROWS_AT_ONCE = 4096


def eval(
    model: Model, data: Data, *, metric: Metric = "accuracy", tokenizer: Any = None, **options: Unpack[Reading]
) -> Evaluation:
    """Score a model on labelled rows."""
    recipe = recipe_from({"metric": metric, **options})
    check_exists(data)
    source = Source(model, tokenizer)
    predictor = source.predictor()
    examples = read_examples(data, recipe, predictor.labels)
    if examples.labels is None:
        raise InputError("A score needs labels, and the data has none. Add a column 'label', or use --label-column.")
    parts, truncated = [], 0
    for start in range(0, len(examples), ROWS_AT_ONCE):
        rows = predictor.encoder.encode(examples.texts[start : start + ROWS_AT_ONCE])
        parts.append(predictor.output("logits", rows))
        truncated += sum(row.truncated for row in rows)
    logits = np.concatenate(parts)
    if not np.isfinite(logits).all():
        raise CompressError(f"{source.name} gives NaN or infinite outputs, so it has no score.")
    score, macro_f1 = (classification.score(name, logits.argmax(1), examples.labels) for name in (metric, "macro-f1"))
    return Evaluation(metric=metric, score=score, examples=len(examples), macro_f1=macro_f1, truncated=truncated)

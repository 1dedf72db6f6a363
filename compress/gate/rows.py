"""Looking past the average: the rows that changed, and the drop within each slice."""

import hashlib
import json
from collections import defaultdict

import numpy as np

from compress.data.examples import content_of
from compress.errors import InputError
from compress.measure.comparison import Reference
from compress.results import ChangedRow, Slice
from compress.tasks.task import Outputs

MOST_SLICES = 1000


def changed_rows(reference: Reference, outputs: Outputs, show_text: bool) -> list[ChangedRow]:
    examples = reference.examples
    assert examples.places is not None
    return [
        ChangedRow(
            row=examples.places[index],
            hash=hashlib.sha256(json.dumps(content_of(examples.texts[index])).encode()).hexdigest()[:10],
            text=examples.texts[index] if show_text else None,
        )
        for index in reference.task.changed(reference.outputs, outputs, examples)
    ]


def slices(reference: Reference, outputs: Outputs) -> list[Slice]:
    examples = reference.examples
    assert examples.slices is not None
    before, after = (reference.task.sheet(reference.metric, x, examples) for x in (reference.outputs, outputs))
    members = defaultdict(list)
    for row, name in enumerate(examples.slices[before.examples]):
        members[name].append(row)
    if len(members) > MOST_SLICES:
        raise InputError(f"The --slice column has {len(members):,} different values. The limit is {MOST_SLICES:,}.")
    found = []
    for name, rows in sorted(members.items()):
        scores = np.array([sheet.total(sheet.rows[rows]) for sheet in (before, after)])
        figures = {"original_score": scores[0], "score": scores[1], "drop": before.lost(*scores)}
        found.append(Slice(name=name, examples=len(rows), **figures if np.isfinite(scores).all() else {}))
    return found

"""Object detection, scored by COCO's mean average precision."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.cells import LabelMatcher, as_structure, objects
from compress.data.coco import read_coco
from compress.data.examples import Columns, Examples
from compress.data.media import read_folder, require_decoders
from compress.data.tables import Table
from compress.errors import InputError
from compress.tasks import average_precision, sheets
from compress.tasks.average_precision import Truth
from compress.tasks.sheets import Sheet
from compress.tasks.task import Choose, ClassCount, Outputs, Task, labels_of
from compress.tasks.vision import OnImages
from edge_runtime.detection import THRESHOLD
from edge_runtime.text import Text

# A box of the original's is confident above this score. It is kept if one of its class overlaps it by this much.
CONFIDENT, SAME_PLACE = 0.9, 0.75


class Detection(OnImages):
    """Its outputs are each image's `Guesses`. A row's label is a list of `Truth`."""

    name = "object-detection"
    head = "ObjectDetection"
    kind = "boxes"
    metrics = ("map", "map-50")
    label_names = ("objects",)
    usual_rows = 16

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        require_decoders()
        found = read_coco(data) or read_folder(data, self.suffixes, labelled=False)
        return found or Task.table(self, data, columns, split, is_known_column)

    def read_labels(self, table: Table, column: int) -> np.ndarray:
        matcher = LabelMatcher(self.labels)
        return objects([_truths(cell, matcher, table.place(number)) for number, cell in table.cells(column)])

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        classes, scores, boxes = map(np.array, zip(*map(model.guesses, texts)))
        return {"classes": classes, "scores": scores, "boxes": boxes, "truncated": np.zeros(len(texts), bool)}

    def sheet(self, metric: Metric, outputs: Outputs, examples: Examples) -> Sheet:
        rows = average_precision.matched(outputs, labels_of(examples), len(self.labels))
        return Sheet(rows, partial(average_precision.total, overlaps=slice(1 if metric == "map-50" else None)))

    def as_labels(self, outputs: Outputs, examples: Examples, choose: Choose) -> np.ndarray:
        chances = np.stack([1 - outputs["scores"], outputs["scores"]], -1)
        are_there = choose(np.log(chances.clip(min=1e-12))) == 1
        images = zip(outputs["classes"], outputs["boxes"], are_there)
        return objects([list(map(Truth, kinds[at].tolist(), boxes[at].tolist())) for kinds, boxes, at in images])

    def by_class(self, outputs: Outputs, examples: Examples) -> dict[str, ClassCount]:
        rows = average_precision.matched(outputs, labels_of(examples), len(self.labels))
        outcomes = np.where(rows["scores"] > THRESHOLD, rows["outcomes"][:, :, 0], average_precision.IGNORED)
        right, predicted = (
            np.bincount(rows["classes"][chosen], minlength=len(self.labels)).tolist()
            for chosen in (outcomes == average_precision.RIGHT, outcomes != average_precision.IGNORED)
        )
        return dict(zip(self.labels, map(ClassCount, right, predicted, rows["truths"].sum(0).tolist())))

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        """The share of the original's confident boxes that the candidate gives too."""
        confident = original["scores"] > CONFIDENT
        kept = [_given_too(original, candidate, image)[at].sum() for image, at in enumerate(confident)]
        return Sheet(np.stack([kept, confident.sum(1)], 1), sheets.share)

    def changed(self, original: Outputs, candidate: Outputs, examples: Examples) -> np.ndarray:
        kept, confident = self.agreement(original, candidate, examples).rows.T
        return np.flatnonzero(kept < confident)

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """At the loosest overlap, as the original's own boxes are not so exact that a stricter one could judge."""
        return super().estimated_drop("map-50", original, candidate, replace(examples, labels=None))


def _truths(cell: Any, matcher: LabelMatcher, place: str) -> list[Truth]:
    try:
        given = [(x["label"], np.array(x["bbox"], float).reshape(2, 2), x.get("iscrowd")) for x in as_structure(cell)]
    except (TypeError, KeyError, ValueError) as error:
        raise InputError(f"{place}: each object needs a label, and a bbox of x, y, width and height.") from error
    if not all(np.isfinite(box).all() and (box[1] >= 0).all() for _, box, _ in given):
        raise InputError(f"{place}: a bbox has a negative size, or is not all numbers.")
    return [Truth(matcher.index(name, place), box.cumsum(0).ravel().tolist(), bool(x)) for name, box, x in given]


def _given_too(original: Outputs, candidate: Outputs, image: int) -> np.ndarray:
    near = average_precision.overlaps(original["boxes"][image], candidate["boxes"][image]) >= SAME_PLACE
    alike = original["classes"][image][:, None] == candidate["classes"][image]
    return (near & alike & (candidate["scores"][image] > THRESHOLD)).any(1)

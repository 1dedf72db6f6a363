"""COCO's mAP, kept image by image. pycocotools matches the boxes; its own sum is too slow to resample."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any, NamedTuple

import numpy as np

from compress.tasks.task import Outputs

IGNORED, WRONG, RIGHT = -1, 0, 1
RECALLS = np.linspace(0, 1, 101)


class Truth(NamedTuple):
    label: int
    corners: list[float]
    is_crowd: bool = False


def matched(outputs: Outputs, truths: Sequence[Sequence[Truth]] | np.ndarray, labels: int) -> np.ndarray:
    """Return a record for each image: its guesses' outcomes at the ten overlaps, and its count of each class."""
    from pycocotools.cocoeval import COCOeval

    images, queries = outputs["scores"].shape
    guesses = [
        _annotation(image, label, box) | {"score": score}
        for image in range(images)
        for label, box, score in zip(*(outputs[name][image].tolist() for name in ("classes", "boxes", "scores")))
    ]
    known = [_annotation(image, *truth) for image, row in enumerate(truths) for truth in row]
    with redirect_stdout(StringIO()):
        judge = COCOeval(_indexed(known, images, labels), _indexed(guesses, images, labels), "bbox")
        judge.params.areaRng = judge.params.areaRng[:1]
        judge.evaluate()
    per_guess = [("classes", int, queries), ("scores", float, queries), ("outcomes", np.int8, (queries, 10))]
    rows = np.zeros(images, [*per_guess, ("truths", int, (labels,))])
    rows["classes"], rows["scores"], rows["outcomes"] = outputs["classes"], outputs["scores"], IGNORED
    for found in filter(None, judge.evalImgs):
        row, at = rows[found["image_id"]], (np.array(found["dtIds"], int) - 1) % queries
        row["outcomes"][at] = np.where(found["dtIgnore"], IGNORED, found["dtMatches"] > 0).T
        row["truths"][found["category_id"]] = (found["gtIgnore"] == 0).sum()
    return rows


def total(rows: np.ndarray, overlaps: slice) -> float:
    order, truths = np.argsort(-rows["scores"].ravel(), kind="stable"), rows["truths"].sum(0)
    classes, outcomes = rows["classes"].ravel()[order], np.concatenate(rows["outcomes"])[order, overlaps]
    by_class = [_average_precision(outcomes[classes == label], truths[label]) for label in np.flatnonzero(truths)]
    return 100 * float(np.mean(by_class)) if by_class else 0.0


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over the union of each two boxes, which are given by their corners."""
    from pycocotools.mask import iou

    return iou(_with_sizes(first), _with_sizes(second), np.zeros(len(second), np.uint8))


def _average_precision(outcomes: np.ndarray, truths: int) -> float:
    """outcomes: (guesses, overlaps), the surest guess first."""
    right, counted = (outcomes == RIGHT).cumsum(0), (outcomes != IGNORED).cumsum(0)
    best_from_here = np.maximum.accumulate((right / counted.clip(min=1))[::-1])[::-1]
    recalls_reached = np.searchsorted(RECALLS, right / truths, "right")
    return float((np.diff(recalls_reached, axis=0, prepend=0) * best_from_here).sum(0).mean()) / len(RECALLS)


def _with_sizes(corners: Any) -> np.ndarray:
    start, end = np.split(np.array(corners, float), 2, -1)
    return np.concatenate([start, end - start], -1)


def _annotation(image: int, label: int, corners: list[float], is_crowd: bool = False) -> dict[str, Any]:
    left, top, right, bottom = corners
    box = [left, top, right - left, bottom - top]
    return {"image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3], "iscrowd": int(is_crowd)}


def _indexed(annotations: list[dict[str, Any]], images: int, labels: int) -> Any:
    from pycocotools.coco import COCO

    index = COCO()
    index.dataset = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": label} for label in range(labels)],
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
    }
    index.createIndex()
    return index

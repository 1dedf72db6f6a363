from types import SimpleNamespace

import numpy as np
import pytest

from compress.data.examples import Examples
from compress.measure.comparison import Reference
from compress.measure.verdict import judge
from compress.tasks.classification import Classification


def confident(predictions, classes=2):
    return 6 * np.eye(classes)[predictions]


def failures(original, candidate, labels, max_drop=1):
    task = Classification(SimpleNamespace(labels="abc"[: original.shape[1]], settings={}))
    reference = Reference(task, Examples([""] * len(original), labels), {"logits": original}, "accuracy")
    return " ".join(judge(reference.compare({"logits": candidate}), max_drop, task.estimate_share).failures)


def flipped(labels, count):
    return np.concatenate([1 - labels[:count], labels[count:]])


LABELS = np.arange(1000) % 2


def test_the_same_answers_pass_even_a_limit_of_zero():
    assert failures(confident(LABELS), confident(LABELS), LABELS, max_drop=0) == ""


def test_a_measured_drop_past_the_limit_fails():
    assert "loses 2.00 points" in failures(confident(LABELS), confident(flipped(LABELS, 20)), LABELS)


def test_many_changes_that_cancel_by_luck_fail_on_few_rows_and_pass_on_many():
    def cancelling(rows):
        labels = np.arange(rows) % 2
        original, candidate = flipped(labels, rows // 20), flipped(labels[::-1], rows // 20)[::-1]
        return failures(confident(original), confident(candidate), labels)

    assert "on unseen text" in cancelling(400)
    assert cancelling(40_000) == ""


def test_without_labels_a_flipped_near_tie_costs_little():
    ties = confident(LABELS)
    ties[:30] *= 0.01
    assert failures(ties, confident(flipped(LABELS, 30)), None) == ""
    assert "an estimated" in failures(confident(LABELS), confident(flipped(LABELS, 30)), None)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_dead_rare_class_fails_though_the_average_holds(labelled):
    labels = np.concatenate([LABELS, [2] * 6])
    message = failures(confident(labels, 3), confident(labels % 2, 3), labels if labelled else None)
    assert "most of the class c" in message


def test_a_nan_or_too_few_rows_never_pass():
    broken = confident(LABELS)
    broken[0, 0] = np.nan
    assert "not all numbers" in failures(confident(LABELS), broken, LABELS, max_drop=100)
    assert "it takes 100" in failures(confident(LABELS[:99]), confident(LABELS[:99]), LABELS[:99])

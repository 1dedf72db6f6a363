"""A 95% interval should cover the true drop 95% of the time. Each sample is drawn from a large, known population."""

import numpy as np
import pytest
import sacrebleu

from compress.measure.intervals import interval, resampled_drops
from compress.tasks import sheets
from compress.tasks.sheets import Sheet

POPULATION, ROWS, TRIALS = 20_000, 500, 600


def accuracy(random):
    original = random.random(POPULATION) < 0.9
    flipped = random.random(POPULATION) < np.where(original, 0.04, 0.25)
    return Sheet(original, sheets.mean), Sheet(original ^ flipped, sheets.mean)


def entity_f1(random):
    true = random.poisson(1.8, POPULATION)
    right, spurious = random.binomial(true, 0.92), random.poisson(0.12, POPULATION)
    still_right = random.binomial(right, 0.96) + random.binomial(true - right, 0.25)
    still_spurious = random.binomial(spurious, 0.7) + random.poisson(0.06, POPULATION)
    return (
        Sheet(np.stack([x, x + y, true], 1), sheets.f1) for x, y in ((right, spurious), (still_right, still_spurious))
    )


def bleu(random):
    scorer, counts = sacrebleu.BLEU(tokenize="none", effective_order=True), []
    for _ in range(POPULATION // 5):
        reference = random.integers(300, size=random.integers(5, 30))
        original = np.where(random.random(len(reference)) < 0.3, -1, reference)
        candidate = np.where(random.random(len(reference)) < 0.03, -2, original)[: len(reference) - random.integers(2)]
        scores = (
            scorer.sentence_score(" ".join(map(str, x)), [" ".join(map(str, reference))]) for x in (original, candidate)
        )
        counts.append([[*score.counts, *score.totals, score.sys_len, score.ref_len] for score in scores])

    def total(rows):
        sums = rows.sum(0).tolist()
        return sacrebleu.BLEU.compute_bleu(sums[:4], sums[4:8], *sums[8:]).score

    return (Sheet(rows, total) for rows in np.array(counts).transpose(1, 0, 2))


@pytest.mark.slow
@pytest.mark.parametrize("metric", [accuracy, entity_f1, bleu])
def test_the_interval_covers_the_true_drop(metric):
    random = np.random.default_rng(0)
    before, after = metric(random)
    truth, covered = before.score - after.score, 0
    for _ in range(TRIALS):
        sample = random.integers(len(before.rows), size=ROWS)
        low, high = interval(resampled_drops(*(Sheet(sheet.rows[sample], sheet.total) for sheet in (before, after))))
        covered += low <= truth <= high
    print(f"{metric.__name__}: {100 * covered / TRIALS:.1f}% covered")
    assert 93 <= 100 * covered / TRIALS <= 97


def test_the_interval_is_paired_and_narrows_with_the_root_of_the_rows():
    before, after = accuracy(np.random.default_rng(0))
    for rows in (500, 8000):
        low, high = interval(resampled_drops(*(Sheet(sheet.rows[:rows], sheet.total) for sheet in (before, after))))
        differences = 100 * (before.rows[:rows].astype(int) - after.rows[:rows])
        assert high - low == pytest.approx(2 * 1.96 * differences.std() / rows**0.5, rel=0.12)

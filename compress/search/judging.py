"""Choosing the rows that judge a run, and judging finished bundles on them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import edge_runtime
from compress.data.examples import Examples
from compress.distillation.augmentation import as_text
from compress.errors import InputError
from compress.exporting.bundles import Exported
from compress.exporting.tracing import to_onnx
from compress.folders import folder_bytes
from compress.measure.comparison import FEWEST_ROWS, Reference, judge
from compress.quantization.stage import Quantized, quantize
from compress.results import Candidate
from compress.search.job import Job
from compress.settings import Quantize
from compress.tasks import Interface
from edge_runtime import TextClassifier
from edge_runtime.text import Text

FEWEST_TRAINING_ROWS = 20
SET_ASIDE = 0.2
# Every candidate answers every judging row, so their number follows the budget.
JUDGED_TOKENS_PER_SECOND = 60
JUDGED_ROWS = (1000, 10_000)


@dataclass(frozen=True)
class Split:
    train: Examples
    judged: Examples
    set_aside: bool


def split(data: Examples, held: Examples | None, interface: Interface, rows: int | None, budget: float) -> Split:
    """Return rows to train on and rows to judge by, with no text in both."""
    pool = data.distinct() if held is None else held
    needed = FEWEST_ROWS + (FEWEST_TRAINING_ROWS if held is None else 0)
    if (distinct := len(pool.distinct())) < needed:
        raise InputError(
            f"{'--data' if held is None else '--eval'} has {distinct} distinct rows, too few to judge accuracy by. "
            f"It needs at least {needed}."
        )
    if rows is None:
        length = np.mean([len(row.ids) for row in interface.encoder.encode(pool.sample(256).texts)])
        rows = int(np.clip(budget * JUDGED_TOKENS_PER_SECOND / length, *JUDGED_ROWS))
    available = max(round(SET_ASIDE * len(pool)), FEWEST_ROWS) if held is None else len(pool)
    judged = pool.set_aside(min(rows, available), seed=0)
    train = data.distinct(excluding=judged.texts if held is None else held.texts)
    if len(train) < FEWEST_TRAINING_ROWS:
        raise InputError(
            f"--data has {len(train)} distinct rows that are not in --eval. It needs at least {FEWEST_TRAINING_ROWS}."
        )
    return Split(train, judged, set_aside=held is None)


class Judge:
    """Every figure comes from a bundle on disk, run as users will run it."""

    def __init__(self, job: Job, rows: Split) -> None:
        self._job, self.rows = job, rows
        self.original = job.folder / "original"
        self.texts: list[Text] = list(rows.judged.texts)
        labels = rows.judged.labels
        self.description = f"{len(self.texts):,} {'labelled' if labels is not None else 'unlabelled'} rows of --eval"
        if rows.set_aside:
            self.description = (
                f"{len(self.texts):,} rows set aside from --data, and a perturbed copy of each. "
                "The original may have memorised them, so the drop is an estimate"
            )
            self.texts, labels = self.texts + self._perturbed(), None
        job.clock.say(f"Scoring the original on {self.description}")
        self._exported = Exported(to_onnx(job.teacher.model), job.teacher.interface)
        self._exported.save(self.original)
        logits = self._logits(edge_runtime.load(self.original))
        self.reference = Reference(logits, labels, job.teacher.interface.labels, job.recipe.metric)

    def bundle(self, candidate: Candidate) -> Path:
        return self._job.folder / f"bundle-{candidate.stages}"

    def quantized_original(self) -> Quantized:
        return quantize(self._exported, self._job.examples, Quantize())

    def assess(self, name: str, quantized: Quantized, table_ms: float = 0) -> Candidate:
        job, (exported, layers) = self._job, quantized
        folder = job.folder / f"bundle-{len(job.state.history)}"
        shutil.rmtree(folder, ignore_errors=True)
        exported.save(folder)
        comparison = self.reference.compare(self._logits(edge_runtime.load(folder)))
        return Candidate(
            name=name,
            stages=len(job.state.history),
            comparison=comparison,
            verdict=judge(comparison, job.recipe.max_drop),
            table_ms=table_ms,
            size_mb=folder_bytes(folder) / 1e6,
            layers=layers,
        )

    def _logits(self, model: TextClassifier) -> np.ndarray:
        return model.output("logits", model.encoder.encode(self.texts))

    def _perturbed(self) -> list[Text]:
        encoder, random = self._job.teacher.interface.encoder, np.random.default_rng(0)
        return [as_text(self._job.augmenter.perturb(row, random), encoder) for row in encoder.encode(self.texts)]

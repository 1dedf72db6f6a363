"""Judging finished bundles against the original."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import edge_runtime
from compress.data.examples import Examples
from compress.exporting.tracing import to_onnx
from compress.measure.comparison import CLASS_ROWS, Reference
from compress.measure.description import describe_checkpoint
from compress.measure.footprint import folder_bytes
from compress.measure.timing import time_calls
from compress.measure.verdict import judge
from compress.model.checkpoint import Checkpoint
from compress.quantization.stage import Quantized
from compress.results import Candidate, Comparison, Latency
from compress.search.goal import excesses
from compress.search.job import Job
from compress.search.splitting import Split

WATCHED_ROWS = 2 * CLASS_ROWS
TIMED_TOKENS, CANDIDATE_TIMED_TOKENS = 1500, 1000
# Writing a token takes about this many times as long as reading one.
STEP_COST = 4


class Judge:
    """Every figure comes from a bundle on disk, run as users will run it."""

    def __init__(self, job: Job, rows: Split, original: Checkpoint) -> None:
        self._job, self.rows = job, rows
        self.original = job.folder / "original"
        examples = rows.judged
        count = f"{len(examples.units):,} {'queries' if examples.grouped else 'rows'}"
        self.description = f"{count} of --eval, {'with' if examples.labels is not None else 'without'} labels"
        if rows.set_aside and job.task.is_own_label(examples):
            self.description = f"{count} set aside from --data"
        elif rows.set_aside:
            self.description = (
                f"{count} set aside from --data, and a perturbed copy of each. "
                "The original may have memorised them, so the drop is an estimate"
            )
            examples = self._with_perturbed_copies(examples)
        job.clock.say(f"Scoring the original on {self.description}")
        (job.exported_teacher if original is job.teacher else to_onnx(original)).save(self.original)
        model = edge_runtime.load(self.original)
        self.reference = replace(Reference.of(model, examples), metric=rows.metric)
        watched = self._of_rare_classes()
        self.described = describe_checkpoint(original)
        self._watched = Reference.of(model, watched) if watched else None

    def bundle(self, candidate: Candidate) -> Path:
        return self._job.bundle(candidate.stages)

    def assess(self, name: str, quantized: Quantized, table_ms: float = 0) -> Candidate:
        job, (exported, layers) = self._job, quantized
        folder = job.bundle(len(job.state.history))
        shutil.rmtree(folder, ignore_errors=True)
        exported.save(folder)
        model = edge_runtime.load(folder)
        comparison = self.reference.compare_model(model)
        if self._watched is not None:
            comparison.collapsed = sorted({*comparison.collapsed, *self._watched.compare_model(model).collapsed})
        candidate = Candidate(
            name=name,
            stages=len(job.state.history),
            comparison=comparison,
            verdict=judge(comparison, job.recipe.drop_limit, self.reference.task.estimate_share),
            table_ms=table_ms,
            relative_latency=self._relative_latency(folder),
            latency_ms=job.recipe.max_latency and self.latencies([folder], TIMED_TOKENS)[0].p50_ms,
            size_mb=folder_bytes(folder) / 1e6,
            layers=layers,
        )
        candidate.verdict.failures += [words for words, times in excesses(candidate, job.recipe).items() if times > 1]
        return candidate

    def elsewhere(self, bundle: Path) -> Comparison:
        original, examples = edge_runtime.load(self.original), self.reference.task.own_examples()
        examples = replace(examples, options={**examples.options, **self.rows.judged.options})
        return Reference.of(original, examples).compare_model(edge_runtime.load(bundle))

    def latencies(self, bundles: Sequence[Path], tokens: int) -> list[Latency]:
        """Time bundles side by side, on judging rows of about this many tokens in all."""
        texts = self._job.task.inputs(self.rows.judged.sample(256))
        cost = self._job.mean_length(self.rows.judged) * (STEP_COST if self._job.teacher.interface.writes else 1)
        inputs = [[text] for text in texts[: max(round(tokens / cost), 5)]]
        options = self._job.task.call_options(self.rows.judged)
        models = [partial(edge_runtime.load(bundle, threads=1), **options) for bundle in bundles]
        return list(map(Latency.of, time_calls([(model, inputs) for model in models])))

    def _relative_latency(self, bundle: Path) -> float | None:
        """A ratio to the original's INT8 holds even if the machine's speed drifts during the run."""
        first = next((candidate for candidate in self._job.state.candidates if candidate.stages == 0), None)
        if first is None or self.bundle(first) == bundle:
            return None
        ours, theirs = self.latencies([bundle, self.bundle(first)], CANDIDATE_TIMED_TOKENS)
        return ours.p50_ms / theirs.p50_ms

    def _with_perturbed_copies(self, examples: Examples) -> Examples:
        random, augmenter = np.random.default_rng(0), self._job.augmenter
        copies = [augmenter.perturbed(text, random, keep_first=examples.grouped) for text in examples.texts]
        return Examples(examples.texts + copies, grouped=examples.grouped, options=examples.options)

    def _of_rare_classes(self) -> Examples:
        """Return training rows of the classes that have too few judging rows. A dead class fails even on those."""
        task, train = self.reference.task, self.rows.train
        classes, judged = task.classes_to_learn(train), task.classes_to_learn(self.rows.judged)
        if classes is None:
            return train.take([])
        counts = np.bincount([] if judged is None else judged, minlength=len(task.labels))
        rare = np.flatnonzero(counts < WATCHED_ROWS)
        return train.take([int(row) for label in rare for row in np.flatnonzero(classes == label)[:WATCHED_ROWS]])

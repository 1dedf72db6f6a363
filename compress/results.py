"""What the verbs return. `--json` prints the same fields, and sizes are in MB of a million bytes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel


class Latency(BaseModel):
    p50_ms: float
    p95_ms: float
    mean_ms: float

    @staticmethod
    def of(seconds: Sequence[float] | np.ndarray) -> Latency:
        ms = 1000 * np.asarray(seconds)
        return Latency(p50_ms=np.median(ms), p95_ms=np.quantile(ms, 0.95), mean_ms=ms.mean())


class ClassChange(BaseModel):
    name: str
    support: int
    """How many rows, or entities, are of this class."""
    original_f1: float
    f1: float

    @property
    def drop(self) -> float:
        return self.original_f1 - self.f1


class Comparison(BaseModel):
    """A model against its original on the same rows, in points. Scores and measured drops need labels."""

    metric: str
    examples: int
    finite: bool
    agreement: float
    estimated_drop: float
    """What the changed answers cost, by the original's own probabilities."""
    collapsed: list[str] = []
    original_score: float | None = None
    score: float | None = None
    drop: float | None = None
    drop_error: float | None = None
    """The drop's standard error."""
    interval: tuple[float, float] | None = None
    """The drop's paired 95% interval."""
    macro_f1_drop: float | None = None
    other_drops: dict[str, float] = {}
    """What else the task guards."""
    closeness: dict[str, float] = {}
    """For embeddings: their mean cosine to the original's, and the share of nearest neighbours that they still find."""
    classes: list[ClassChange] = []
    """Without labels, the original's answers stand in for them."""

    @property
    def unit(self) -> str:
        return "per cent" if self.metric == "perplexity" else "points"

    @property
    def second_drops(self) -> dict[str, float]:
        return self.other_drops | ({} if self.macro_f1_drop is None else {"macro-F1": self.macro_f1_drop})


class Verdict(BaseModel):
    unseen_drop_bound: float
    failures: list[str]


class Evaluation(BaseModel):
    format: Literal["compress-evaluation"] = "compress-evaluation"
    format_version: int = 1
    model: str
    measured_on: str | None = None
    """A device or an emulated CPU, if it was not this machine."""
    million_instructions: float | None = None
    """For one row, on an emulated ARM CPU."""
    metric: str
    score: float | None
    """It is only missing where a baseline was saved from rows without labels."""
    examples: int
    macro_f1: float | None
    other_scores: dict[str, float]
    """By the task's other metrics."""
    truncated: int
    """How many rows were longer than the model's limit, and were cut."""


class Timing(Latency):
    model: str
    precision: str
    batch_size: int = 1
    """How many rows the latency is of."""
    rows_per_second: float
    first_token_ms: float | None = None
    tokens_per_second: float | None = None
    """After the first, of one row at a time."""
    load_seconds: float | None = None
    peak_mb: float | None = None
    size_mb: float
    nodes: dict[str, int] | None = None
    """On a GPU, how many nodes each of ONNX Runtime's providers ran."""


class Benchmark(BaseModel):
    format: Literal["compress-benchmark"] = "compress-benchmark"
    format_version: int = 1
    cpu: str
    gpu: str | None = None
    remote: bool = False
    threads: int
    batch_size: int
    """For throughput on a CPU."""
    examples: int
    models: list[Timing]


class Count(BaseModel):
    model: str
    precision: str
    million_instructions: float | None
    """The mean for one row, from text to answer. Only ARM CPUs have it."""
    agreement: float
    """With the same model on this machine's own CPU."""
    size_mb: float


class Emulation(BaseModel):
    """An emulator's times mean nothing, so there are none here."""

    format: Literal["compress-emulation"] = "compress-emulation"
    format_version: int = 1
    emulated_cpu: str
    examples: int
    models: list[Count]


class Outcome(BaseModel):
    """How a candidate fared against one limit."""

    name: str
    passed: bool
    detail: str


class Slice(BaseModel):
    name: str
    examples: int
    original_score: float | None = None
    score: float | None = None
    drop: float | None = None


class ChangedRow(BaseModel):
    row: int
    """Its line in a text file, or else its number."""
    hash: str
    text: str | tuple[str, str] | None


class Check(BaseModel):
    format: Literal["compress-check"] = "compress-check"
    format_version: int = 1
    passed: bool
    candidate: str
    baseline: str
    measured_on: str | None
    comparison: Comparison
    outcomes: list[Outcome]
    slices: list[Slice]
    changed: list[ChangedRow]


class Description(BaseModel):
    kind: str
    task: str
    labels: list[str]
    max_length: int
    precision: str
    size_mb: float | None = None
    parameters: int | None = None
    vocabulary: int | None = None
    hidden: int | None = None
    head_size: int | None = None
    layers: list[dict[str, int]] | None = None
    zeros: float | None = None
    """The share of the blocks' weights that is zero."""
    operators: dict[str, int] | None = None


class Written(BaseModel):
    """A folder that a verb wrote. Any verb takes this as its model."""

    path: Path
    model: Description
    comparison: Comparison
    """Against the verb's input."""
    compared_on: str
    download_mb: float | None = None
    layers: list[dict[str, Any]] = []
    """After quantizing: each layer's measured error, and the precision that it got."""
    misread: list[str] = []
    """For a phone file: the kinds of character to which its tokenizer gives other ids."""


class Candidate(BaseModel):
    name: str
    stages: int
    """How many of the job's stages made it."""
    abandoned: bool = False
    """Whether the search went back from its size."""
    comparison: Comparison
    verdict: Verdict
    table_ms: float
    """Its latency by the table, which ranks candidates without the noise of a timing."""
    relative_latency: float | None = None
    """Its median over that of the original's INT8, timed in turns when it was built."""
    latency_ms: float | None = None
    """Its median when it was built, if there was a limit on that."""
    size_mb: float
    layers: list[dict[str, Any]]
    checkpoint: str | None = None
    """Where in the run's folder it is kept, if it is on the curve of accuracy against latency."""

    @property
    def passed(self) -> bool:
        return not self.verdict.failures


class Row(Latency):
    """One line of the before-and-after table."""

    name: str
    score: float | None
    agreement: float
    size_mb: float


class Report(BaseModel):
    format: Literal["compress-report"] = "compress-report"
    format_version: int = 3
    passed: bool
    max_drop: float | None
    max_size: float | None = None
    max_latency: float | None = None
    judged_on: str
    chosen: Candidate
    elsewhere: Comparison | None = None
    """The chosen candidate on the built-in inputs, which are unlike the data. It shows what specialising cost."""
    table: list[Row]
    download_mb: float
    model: Description
    original: Description | None = None
    candidates: list[Candidate]
    stages: list[dict[str, Any]]
    target: str = "cpu"
    cpu: str
    seconds: float


class Run(Report):
    path: Path
    """The bundle, or the closest candidate if the goal was missed."""

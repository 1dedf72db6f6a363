"""The way from the original to the chosen candidate, and what each step on it gained and cost."""

from dataclasses import dataclass
from typing import Any

from compress.results import Candidate, Report


@dataclass(frozen=True)
class Step:
    """Speed and loss are against the last step that was measured, and missing where no candidate was built."""

    what: str
    seconds: float | None
    parameters: int | None
    times_faster: float | None = None
    points: float | None = None


def loss(candidate: Candidate) -> float:
    drop = candidate.comparison.drop
    return candidate.comparison.estimated_drop if drop is None else drop


def milliseconds(candidate: Candidate, run: Report) -> float | None:
    """The closing table was timed side by side, so it comes first."""
    if candidate.name == run.chosen.name and not candidate.abandoned:
        return run.table[-1].p50_ms
    if candidate.stages == 0 and len(run.table) > 2:
        return run.table[1].p50_ms
    return candidate.p50_ms or candidate.table_ms or None


def steps_of(run: Report) -> list[Step]:
    judged = {c.stages: c for c in reversed(run.candidates) if not c.abandoned}
    stages = [{"stage": "quantize"}] * (0 in judged) + _with_training_joined(run.stages)
    steps, last_ms, last_loss = [], run.table[0].p50_ms, 0.0
    for stage in stages:
        known = (
            _describe(stage),
            stage.get("seconds"),
            stage.get("parameters", run.original and run.original.parameters),
        )
        candidate = judged.get(stage.get("count", 0))
        if candidate is None or (ms := milliseconds(candidate, run)) is None:
            steps.append(Step(*known))
        else:
            steps.append(Step(*known, last_ms / ms, last_loss - loss(candidate)))
            last_ms, last_loss = ms, loss(candidate)
    return steps


def _with_training_joined(stages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each also gets the `count` of stages up to its end."""
    joined: list[dict[str, Any]] = []
    for count, stage in enumerate(stages, 1):
        before = joined.pop() if joined and joined[-1]["stage"] == stage["stage"] == "distill" else {}
        joined.append(
            {"parameters": None, **stage, "count": count}
            | {k: before[k] + stage[k] for k in ("steps", "seconds") if before}
        )
    return joined


def _describe(stage: dict[str, Any]) -> str:
    if stage["stage"] == "distill":
        return f"Distil for {stage['steps']:,} steps"
    if stage["stage"] != "prune":
        return "Quantize" if stage["stage"] == "quantize" else "Start a student"
    aims = {"speedup": "to {:.1f}x", "hidden": "to width {}", "heads": "{:.0%} of heads", "ffn": "{:.0%} of neurons"}
    zeros = [f"{stage['sparsity']['fraction']:.0%} of weights"] if "sparsity" in stage else []
    return "Prune " + ", ".join([words.format(stage[aim]) for aim, words in aims.items() if aim in stage] + zeros)

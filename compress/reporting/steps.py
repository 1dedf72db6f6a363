"""The way from the original to the chosen candidate, and what each step on it gained and cost."""

from dataclasses import dataclass
from typing import Any

from compress.results import Candidate, Report


@dataclass(frozen=True)
class Step:
    """The stages between two candidates. Speed and points are against the earlier of the two."""

    what: str
    seconds: float | None
    parameters: int | None
    times_faster: float
    points: float


def loss(candidate: Candidate) -> float:
    drop = candidate.comparison.drop
    return candidate.comparison.estimated_drop if drop is None else drop


def is_chosen(candidate: Candidate, run: Report) -> bool:
    return candidate.name == run.chosen.name and not candidate.abandoned


def milliseconds(candidate: Candidate, run: Report) -> float:
    """On the scale of the closing table, whose second row is the original's INT8. Format 1 has only predictions."""
    if is_chosen(candidate, run) and (candidate.relative_latency or len(run.table) == 2):
        return run.table[-1].p50_ms
    predicted = candidate.table_ms / run.candidates[0].table_ms if candidate.stages else 1
    return run.table[1].p50_ms * (candidate.relative_latency or predicted)


def steps_of(run: Report) -> list[Step]:
    judged = {c.stages: c for c in run.candidates if not c.abandoned}
    quantizing: list[dict[str, Any]] = [{"stage": "quantize", "count": 0}] if 0 in judged else []
    stages = quantizing + _with_training_joined(run.stages)
    steps, last_ms, last_loss, waiting = [], run.table[0].p50_ms, 0.0, []
    for stage in stages:
        waiting.append(stage)
        if (candidate := judged.get(stage["count"])) is not None:
            ms, seconds = milliseconds(candidate, run), sum(x.get("seconds", 0) for x in waiting)
            parameters = stage.get("parameters", run.original and run.original.parameters)
            what = ", then ".join(map(_describe, waiting)).capitalize()
            steps.append(Step(what, seconds or None, parameters, last_ms / ms, last_loss - loss(candidate)))
            last_ms, last_loss, waiting = ms, loss(candidate), []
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
    aims |= {"head_size": "to heads of {}", "merge": "{:.0%} of tokens"}
    zeros = [f"{stage['sparsity']['fraction']:.0%} of weights"] if "sparsity" in stage else []
    return ("Prune afresh " if stage.get("afresh") else "Prune ") + ", ".join(
        [words.format(stage[aim]) for aim, words in aims.items() if aim in stage] + zeros
    )

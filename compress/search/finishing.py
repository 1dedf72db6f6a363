"""Writing a run's folder: the chosen bundle and checkpoint, the report, and the recipe that repeats it."""

import math
import shutil

from compress.folders import REPORT_FILE, Output
from compress.measure.description import describe_checkpoint
from compress.measure.footprint import download_bytes, folder_bytes
from compress.measure.machine import cpu_name
from compress.recipe import dump
from compress.reporting.page import render
from compress.results import Candidate, Report, Row, Run
from compress.search.goal import curve
from compress.search.job import Job
from compress.search.judging import TIMED_TOKENS, Judge
from compress.settings import Quantize


def finish(job: Job, judge: Judge, chosen: Candidate, quantize: Quantize | None, output: Output) -> Run:
    job.clock.say("Timing the result beside the original")
    name = "bundle" if chosen.passed else "closest"
    shutil.copytree(judge.bundle(chosen), output.staged / name)
    checkpoint = job.checkpoint_after(chosen.stages)
    checkpoint.save(output.staged / "checkpoint")
    records = job.state.history[: chosen.stages]
    stages = [record.stage for record in records] + ([quantize] if quantize else [])
    repeating = {
        "stages": stages,
        "budget": None,
        "judged_rows": len(judge.rows.judged.units),
        "latency_table": job.state.latency_table,
    }
    recipe = dump(job.recipe.model_copy(update=repeating), output.path)
    (output.staged / "recipe.yaml").write_text(recipe, encoding="utf-8")
    tried = job.state.candidates + job.state.abandoned
    _keep_curve(job, tried, chosen, output)
    report = Report(
        passed=chosen.passed,
        max_drop=job.recipe.drop_limit if math.isfinite(job.recipe.drop_limit) else None,
        max_size=job.recipe.max_size,
        max_latency=job.recipe.max_latency,
        judged_on=judge.description,
        chosen=chosen,
        elsewhere=judge.elsewhere(judge.bundle(chosen)),
        table=_table(job, judge, chosen),
        download_mb=download_bytes(output.staged / name) / 1e6,
        model=describe_checkpoint(checkpoint),
        original=judge.described,
        target=quantize.target if quantize else "cpu",
        candidates=[candidate.model_copy(update={"layers": []}) for candidate in tried],
        stages=[
            record.stage.model_dump(exclude_none=True) | record.model_dump(exclude={"stage"}) for record in records
        ],
        cpu=cpu_name(),
        seconds=job.clock.spent,
    )
    (output.staged / REPORT_FILE).write_text(report.model_dump_json(indent=2), encoding="utf-8")
    (output.staged / "report.html").write_text(render(report), encoding="utf-8")
    return Run(**dict(report), path=output.shown / name)


def _keep_curve(job: Job, tried: list[Candidate], chosen: Candidate, output: Output) -> None:
    on_curve = curve(tried)
    for candidate in tried:
        if candidate is chosen:
            candidate.checkpoint = "checkpoint"
        elif candidate.checkpoint and candidate in on_curve:
            shutil.copytree(job.folder / candidate.checkpoint, output.staged / candidate.checkpoint)
        else:
            candidate.checkpoint = None


def _table(job: Job, judge: Judge, chosen: Candidate) -> list[Row]:
    original = judge.reference.compare(judge.reference.outputs)
    entries = [("Original, FP32", judge.original, original)]
    if (first := job.state.candidates[0]) is not chosen and first.stages == 0:
        entries.append(("Original, INT8", judge.bundle(first), first.comparison))
    entries.append(("Compressed", judge.bundle(chosen), chosen.comparison))
    timings = judge.latencies([folder for _, folder, _ in entries], TIMED_TOKENS)
    return [
        Row(**dict(timing), name=name, score=seen.score, agreement=seen.agreement, size_mb=folder_bytes(folder) / 1e6)
        for (name, folder, seen), timing in zip(entries, timings)
    ]

"""Each verb's result, for the terminal. Labels and paths are printed as they are, never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from compress.gate.formats import as_text
from compress.results import Benchmark, Check, Comparison, Description, Emulation, Evaluation, Run, Written

_SPEED = {"p50 ms": "p50_ms", "p95 ms": "p95_ms", "rows/s": "rows_per_second"}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        grid.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.size = (console.width if console.is_terminal else 200, console.height)
    console.print(grid)


def show_run(run: Run) -> None:
    before, after, comparison = run.table[0], run.table[-1], run.chosen.comparison
    table(
        ["Model", comparison.metric, "agreement %", "p50 ms", "p95 ms", "MB"],
        [(row.name, row.score, row.agreement, row.p50_ms, row.p95_ms, row.size_mb) for row in run.table],
    )
    print(f"\n{before.p50_ms / after.p50_ms:.1f}x the original's speed, on one thread of {run.cpu}.")
    if after.p50_ms > before.p50_ms:
        print("That is slower than the original: on this CPU, INT8 gains nothing at this size.")
    print(f"Judged on {run.judged_on}.")
    print(f"{_drop(comparison)} The bound for unseen text is {run.chosen.verdict.unseen_drop_bound:.2f}.")
    if other := run.elsewhere:
        print(f"On {other.examples} built-in inputs of another domain, agreement is {other.agreement:.1f}%.")
    if run.passed:
        print(f"The goal was met. The bundle is {run.path}")
    else:
        print(f"The goal was missed: {'; '.join(run.chosen.verdict.failures)}. The closest candidate is {run.path}")


def show_written(written: Written) -> None:
    show_description(written.model)
    if written.download_mb is not None:
        print(f"{'zipped':<12}{written.download_mb:.1f} MB")
    if in_float := sum(layer["precision"] == "fp32" for layer in written.layers):
        print(f"{in_float} of {len(written.layers)} layers stay in float, as INT8 would move the outputs too far.")
    print(f"On {written.compared_on}: {written.comparison.agreement:.1f}% agreement. {_drop(written.comparison)}")
    if written.misread:
        print(f"The phone's tokenizer gives other ids for: {', '.join(written.misread)}.")
    print(f"Wrote {written.path}")


def show_description(model: Description) -> None:
    layers = model.layers or []
    facts = {
        "kind": f"{model.kind}, {model.precision}",
        "task": model.task,
        "labels": ", ".join(model.labels[:20]) + ", ..." * (len(model.labels) > 20),
        "max length": model.max_length and f"{model.max_length} tokens",
        "parameters": model.parameters and f"{model.parameters:,}",
        "vocabulary": model.vocabulary and f"{model.vocabulary:,} tokens",
        "hidden": model.hidden,
        "head size": model.head_size,
        "heads": " ".join(str(layer["heads"]) for layer in layers),
        "cross heads": " ".join(str(layer["cross_heads"]) for layer in layers if "cross_heads" in layer),
        "ffn": " ".join(str(layer["ffn"]) for layer in layers),
        "zeros": (model.zeros or 0) >= 0.005 and f"{model.zeros:.0%} of the blocks' weights",
        "operators": ", ".join(f"{name} {count}" for name, count in (model.operators or {}).items()),
        "size": model.size_mb and f"{model.size_mb:.1f} MB",
    }
    print("\n".join(f"{name:<12}{value}" for name, value in facts.items() if value))


def show_evaluation(result: Evaluation) -> None:
    others = ", ".join(f"{name} {score:.2f}" for name, score in result.other_scores.items())
    score = "No labels, so no score," if result.score is None else f"{result.metric} {result.score:.2f}"
    print(f"{score} on {result.examples:,} rows" + (f" ({others})" if others else ""))
    if result.measured_on:
        count = result.million_instructions
        print(f"Run on {result.measured_on}" + (f": {count:.1f} million instructions a row." if count else "."))
    if result.truncated:
        print(f"{result.truncated:,} rows were longer than the model's limit, and were cut.")


def show_check(result: Check) -> None:
    print(as_text(result))


def show_benchmark(result: Benchmark | Emulation) -> None:
    if isinstance(result, Emulation):
        columns = {"million instructions": "million_instructions", "agreement with native %": "agreement"}
        note = f"Emulated {result.emulated_cpu}, the mean of {result.examples} rows. Instructions are not time."
    elif result.gpu:
        columns = {"batch": "batch_size", **_SPEED}
        note = f"{result.gpu}, tokenizer and copies included. Latency is of a whole batch."
    else:
        writing = {"first token ms": "first_token_ms", "tokens/s": "tokens_per_second"}
        columns = {
            **_SPEED,
            **(writing if result.models[0].first_token_ms else {}),
            "load s": "load_seconds",
            "peak MB": "peak_mb",
        }
        note = (
            f"{result.cpu}{', over SSH' * result.remote}, {result.threads} thread(s), "
            f"{result.examples} rows, tokenizer included.\n"
            f"Latency is of one row, and rows/s of batches of {result.batch_size}. Load time includes imports."
        )
    columns = {"Model": "model", "precision": "precision", **columns, "size MB": "size_mb"}
    table(list(columns), [[getattr(model, field) for field in columns.values()] for model in result.models])
    print(f"\n{note}")


def _drop(comparison: Comparison) -> str:
    closeness = "".join(f" The {name} is {value:.3f}." for name, value in comparison.closeness.items())
    unit = comparison.unit
    if comparison.drop is None:
        return f"The estimated drop is {comparison.estimated_drop:.2f} {unit}.{closeness}"
    change = f"from {comparison.original_score:.2f} to {comparison.score:.2f}, a drop of {comparison.drop:.2f} {unit}"
    return f"The {comparison.metric} went {change}.{closeness}"


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

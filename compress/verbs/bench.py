from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from compress.choices import Target
from compress.data.opening import check_exists
from compress.errors import InputError
from compress.folders import folder_bytes
from compress.measure.description import describe
from compress.measure.footprint import cold_start
from compress.measure.machine import cpu_name
from compress.measure.timing import time_calls
from compress.results import Benchmark, Latency, Timing
from compress.sources import Model, Source
from compress.tasks import task_of
from compress.verbs.arguments import Data, Reading, recipe_from

LOADERS = {"bundle": "edge_runtime.load", "torchscript": "compress.exporting.torchscript.load_torchscript"}


def bench(
    *models: Model,
    data: Data | None = None,
    threads: int = 1,
    batch_size: int = 32,
    rows: int = 128,
    target: Target = "cpu",
    tokenizer: Any = None,
    **options: Unpack[Reading],
) -> Benchmark:
    """Time models side by side, text in to answer out. A PyTorch model is timed as its FP32 bundle."""
    if not models or min(threads, batch_size, rows) < 1:
        raise InputError("bench needs a model, and at least 1 for --threads, --batch-size and --rows.")
    if target != "cpu":
        raise InputError("bench times the CPU only, so it has no figure for --target cuda.")
    recipe = recipe_from({**options, "no_labels": True})
    check_exists(data)
    given = [Source(model, tokenizer, task=recipe.task) for model in models]
    with TemporaryDirectory() as scratch:
        sources = [_shippable(source, Path(scratch, str(index))) for index, source in enumerate(given)]
        predictors = [source.predictor(threads) for source in sources]
        if len({predictor.task for predictor in predictors}) > 1:
            raise InputError("The models do different tasks, so they cannot be timed on the same rows.")
        task = task_of(predictors[0])
        examples = task.own_examples() if data is None else task.read(data, recipe.columns)
        texts = list(islice(cycle(task.inputs(examples.sample(rows))), rows))
        batches = [texts[start : start + batch_size] for start in range(0, rows, batch_size)]
        singly = map(Latency.of, time_calls([(predictor, [[text] for text in texts]) for predictor in predictors]))
        batched = time_calls([(predictor, batches) for predictor in predictors], warm_up=1)
        timings = []
        for original, source, latency, seconds in zip(given, sources, singly, batched):
            load_seconds, peak = cold_start(source.model, threads, LOADERS[source.kind], texts[0])
            timings.append(
                Timing(
                    **dict(latency),
                    model=original.name,
                    precision=describe(source).precision,
                    rows_per_second=rows / seconds.sum(),
                    load_seconds=load_seconds,
                    peak_mb=peak and peak / 1e6,
                    size_mb=folder_bytes(Path(source.model)) / 1e6,
                )
            )
    return Benchmark(cpu=cpu_name(), threads=threads, batch_size=batch_size, examples=rows, models=timings)


def _shippable(source: Source, folder: Path) -> Source:
    if source.kind in LOADERS:
        return source
    source.exported().save(folder)
    return Source(folder)

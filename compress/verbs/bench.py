from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from compress.choices import Emulated, Target
from compress.data.examples import Examples
from compress.data.opening import check_exists
from compress.devices.connection import Here
from compress.devices.emulator import COUNTED_ROWS, count_instructions
from compress.devices.placing import as_bundle, check_can_travel, placed, reach
from compress.errors import InputError
from compress.files import OutputFile
from compress.measure import gpu
from compress.measure.description import precision_of
from compress.measure.footprint import folder_bytes, time_folders
from compress.measure.machine import cpu_name, is_arm
from compress.results import Benchmark, Emulation, Latency, Timing
from compress.sources import Model, Source
from compress.tasks import task_of
from compress.verbs.arguments import Data, Reading, recipe_from, source_of
from edge_runtime.text import Text

LOADERS = {"bundle": "edge_runtime.load", "torchscript": "compress.shipping.torchscript.load_torchscript"}
ROWS, WRITTEN_ROWS = 128, 16


def bench(
    *models: Model,
    data: Data | None = None,
    threads: int = 1,
    batch_size: int = 32,
    rows: int | None = None,
    target: Target = "cpu",
    on: str | None = None,
    emulate: Emulated | None = None,
    save_latency_table: str | Path | None = None,
    overwrite: bool = False,
    tokenizer: Any = None,
    **options: Unpack[Reading],
) -> Benchmark | Emulation:
    """Time models side by side, text in to answer out. A PyTorch model is timed as its FP32 bundle.

    `on` is a device to time them on. `emulate` counts instructions instead.
    """
    if not models or min(threads, batch_size, 1 if rows is None else rows) < 1:
        raise InputError("bench needs a model, and at least 1 for --threads, --batch-size and --rows.")
    recipe = recipe_from({**options, "no_labels": True, "target": target})
    _check_place(target, on, emulate, save_latency_table)
    table_file = save_latency_table and OutputFile(save_latency_table, "compress-latency-table", overwrite)
    check_exists(data)
    sources = [source_of(model, tokenizer, recipe, options) for model in models]
    tasks = [task_of(source.described) for source in sources]
    if len({task.head if task.kind == "tokens" else task.name for task in tasks}) > 1:
        raise InputError("The models do different tasks, so they cannot be timed on the same rows.")
    task = tasks[0]
    if on or emulate:
        check_can_travel(sources[0].described)
    rows = rows or (COUNTED_ROWS if emulate else WRITTEN_ROWS if task.kind == "tokens" else task.usual_rows or ROWS)
    given = sources[0].examples if data is None else task.read(data, recipe.columns)
    examples = (given or task.own_examples()).sample(rows)
    texts, calling = task.to_time(examples, rows), task.call_options(replace(examples, options=recipe.columns.decoding))
    if emulate:
        return _emulated(sources, examples, texts, calling, emulate)
    if target == "cuda":
        from compress.verbs.bench_on_gpu import bench_on_gpu

        return bench_on_gpu(sources, texts, batch_size)
    with reach(on) as device:
        if table_file:
            table_file.write(_latency_table(sources[0], texts, target, device))
        timings = _timed(sources, texts, calling, threads, batch_size, device, remote=bool(on))
        place = {"cpu": device.call(cpu_name), "remote": bool(on)}
    return Benchmark(**place, threads=threads, batch_size=batch_size, examples=rows, models=timings)


def _check_place(target: Target, on: str | None, emulate: str | None, table: object) -> None:
    if (target == "cuda") + bool(on) + bool(emulate) > 1:
        raise InputError("Give one of --target cuda, --on and --emulate.")
    if table and (emulate or target == "cuda"):
        raise InputError("A latency table holds a real CPU's times. Save it on this machine, or with --on.")
    if target == "cuda":
        gpu.require_gpu()
    if target == "web":
        raise InputError("bench cannot run a browser, and this machine's times would not be one's. Leave out --target.")
    if target == "arm64" and not (on or emulate or is_arm()):
        raise InputError("This machine is not an ARM one. Add --on ssh://DEVICE, or --emulate cortex-a76.")


def _timed(
    sources: list[Source],
    texts: list[Text],
    calling: dict[str, Any],
    threads: int,
    batch: int,
    device: Here,
    remote: bool,
) -> list[Timing]:
    with ExitStack() as scratch:
        kinds = ["torchscript" if source.kind == "torchscript" and not remote else "bundle" for source in sources]
        folders = [
            scratch.enter_context(as_bundle(s)) if k == "bundle" else Path(s.model) for s, k in zip(sources, kinds)
        ]
        there = [(device.put(folder), LOADERS[kind]) for folder, kind in zip(folders, kinds)]
        return [
            Timing(
                **dict(Latency.of(seen.pop("seconds"))),
                **seen,
                model=source.name,
                precision=precision_of(folder),
                size_mb=folder_bytes(folder) / 1e6,
            )
            for source, folder, seen in zip(
                sources, folders, device.call(time_folders, there, texts, calling, threads, batch)
            )
        ]


def _emulated(
    sources: list[Source], examples: Examples, texts: list[Text], calling: dict[str, Any], cpu: Emulated
) -> Emulation:
    from compress.measure.comparison import Reference

    with ExitStack() as scratch:
        folders = [scratch.enter_context(as_bundle(source)) for source in sources]
        models = []
        for source, folder, millions in zip(sources, folders, count_instructions(cpu, folders, texts, calling)):
            native = Source(folder, task=source.task).predictor()
            with placed(folder.absolute, native, texts, None, cpu) as there:
                agreement = Reference.of(native, examples).compare_model(there.model).agreement
            facts = {"model": source.name, "precision": precision_of(folder), "size_mb": folder_bytes(folder) / 1e6}
            models.append(facts | {"million_instructions": millions, "agreement": agreement})
    return Emulation.model_validate({"emulated_cpu": cpu, "examples": len(texts), "models": models})


def _latency_table(source: Source, texts: list[Text], target: Target, device: Here) -> str:
    checkpoint = source.checkpoint

    from compress.pruning.latency import time_blocks
    from compress.pruning.latency_table import StoredTable
    from compress.settings import Quantize

    table = time_blocks(checkpoint, texts, Quantize(method="mixed", target=target), device)
    return StoredTable(table=table).model_dump_json(indent=2) + "\n"

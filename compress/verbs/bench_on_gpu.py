"""`bench --target cuda`: each FP16 bundle through ONNX Runtime, and each PyTorch model beside its bundle."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from compress.errors import InputError
from compress.measure import gpu
from compress.measure.footprint import folder_bytes
from compress.measure.machine import cpu_name
from compress.measure.timing import TURN, time_calls
from compress.model.checkpoint import TorchGraph
from compress.quantization.stage import quantize
from compress.results import Benchmark, Latency, Timing
from compress.settings import Quantize
from compress.sources import Source
from compress.tasks import task_of
from edge_runtime import Predictor
from edge_runtime.graph import CUDA, GPU_BATCH_TOKENS
from edge_runtime.manifest import GRAPH_FILE, read_manifest
from edge_runtime.text import Text, pad

CALLS = 4 * TURN


class Entry(NamedTuple):
    name: str
    model: Predictor
    size_mb: float
    nodes: dict[str, int] | None


def bench_on_gpu(
    sources: list[Source], texts: list[Text], batch_size: int, provider: str = CUDA, device: str = "cuda"
) -> Benchmark:
    timings = []
    with TemporaryDirectory() as scratch:
        entries = [
            e for n, s in enumerate(sources) for e in _entries(s, Path(scratch, str(n)), texts, provider, device)
        ]
        for size in sorted({*gpu.BATCH_SIZES, batch_size}):
            stream = cycle(texts)
            batches = [list(islice(stream, size)) for _ in range(CALLS)]
            # Every batch is run once untimed, since a new shape makes the GPU's libraries allocate and tune.
            for entry, seconds in zip(entries, time_calls([(e.model, batches) for e in entries], warm_up=TURN)):
                facts = {"model": entry.name, "precision": "fp16", "size_mb": entry.size_mb, "nodes": entry.nodes}
                speed = {"batch_size": size, "rows_per_second": size / seconds.mean(), **dict(Latency.of(seconds))}
                timings.append(Timing.model_validate(facts | speed))
    name = torch.cuda.get_device_name() if torch.cuda.is_available() else provider
    return Benchmark(cpu=cpu_name(), gpu=name, threads=1, batch_size=batch_size, examples=len(texts), models=timings)


def _entries(source: Source, scratch: Path, texts: list[Text], provider: str, device: str) -> Iterator[Entry]:
    if source.kind == "bundle" and read_manifest(Path(source.model)).target == "cuda":
        folder = Path(source.model)
    elif (exported := source.exported()).precision == "fp32":
        quantize(exported, task_of(exported.interface).own_examples(), Quantize(target="cuda"))[0].save(
            folder := scratch
        )
    else:
        raise InputError(
            f"{source.name} is {exported.precision}, which would fall back to the CPU. Give the float model."
        )
    model = Source(folder, task=source.task).predictor()
    nodes = gpu.placement(folder / GRAPH_FILE, pad(model.encoder.encode(texts[:2])), provider)
    yield Entry(f"{source.name}, ONNX Runtime", model, folder_bytes(folder) / 1e6, nodes)
    if source.is_trainable:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "This torch cannot use the GPU. Install a CUDA build, or give a bundle in place of the model."
            )
        module = deepcopy(source.checkpoint.model).to(device, torch.float16)
        eager = source.interface.predictor(TorchGraph(module, source.interface, device=device))
        eager.batch_tokens = GPU_BATCH_TOKENS
        yield Entry(f"{source.name}, PyTorch", eager, sum(weight.nbytes for weight in module.parameters()) / 1e6, None)

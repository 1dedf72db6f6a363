"""What this machine computes quickly."""

import timeit
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from compress.choices import Precision

TIMED_SIDE = 1024


def training_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def autocast(precision: Precision, device: torch.device) -> AbstractContextManager[object]:
    dtype = training_dtype(precision, device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def products_per_second(precision: Precision, device: torch.device) -> float:
    """How fast training multiplies here."""
    x = torch.ones(TIMED_SIDE, TIMED_SIDE, dtype=training_dtype(precision, device), device=device)
    return TIMED_SIDE**3 / min(timeit.repeat(lambda: (x @ x)[0, 0].item(), number=1, repeat=5))


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    callers = torch.get_num_threads()
    torch.set_num_threads(threads or callers)
    try:
        yield
    finally:
        torch.set_num_threads(callers)

"""Several processes, under torchrun or accelerate launch.

Rank 0 runs the whole verb and makes every decision. The others only mirror its trainer, so they need
neither the data nor a shared disk, and no other code has to know about ranks.
"""

import atexit
import gc
import os
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any

from compress.errors import CompressError, first_line

if TYPE_CHECKING:
    import accelerate
    import torch


# The other ranks wait while rank 0 prunes and judges.
PATIENCE = timedelta(hours=12)


def is_leader() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def is_alone() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) == 1


def accelerator() -> accelerate.Accelerator:
    import accelerate
    import torch

    cpu = not torch.accelerator.is_available()
    patience = accelerate.InitProcessGroupKwargs(backend="gloo" if cpu else "nccl", timeout=PATIENCE)
    return accelerate.Accelerator(cpu=cpu, kwargs_handlers=[] if is_alone() else [patience])


def device() -> torch.device:
    return accelerator().device


def led_by_rank_zero[**Arguments, Result](verb: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make every rank return what rank 0 returns, or fail as it does."""

    @wraps(verb)
    def on_any_rank(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if is_alone():
            return verb(*args, **kwargs)
        _join()
        if not is_leader():
            return _follow()
        try:
            result = verb(*args, **kwargs)
        except (CompressError, OSError) as error:
            _broadcast(("raise", error if isinstance(error, CompressError) else CompressError(first_line(error))))
            raise
        _broadcast(("return", result))
        return result

    return on_any_rank


def build_everywhere[Result](kind: Callable[..., Result], *args: Any) -> Result:
    _broadcast(("build", (kind, args)))
    return kind(*args)


def call_everywhere[Result](method: Callable[..., Result], *args: Any) -> Result:
    """Call a method of the object that was last built everywhere."""
    _broadcast(("call", (method.__name__, args)))
    return method(*args)


def _join() -> None:
    from torch import distributed

    if not distributed.is_initialized():
        accelerator()
        atexit.register(_leave)


def _leave() -> None:
    """A process group whose threads outlive the interpreter aborts the process, though the work is done."""
    from torch import distributed

    gc.collect()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _follow() -> Any:
    mirror = None
    while True:
        order, content = _broadcast(None)
        if order == "build":
            mirror = content[0](*content[1])
        elif order == "call":
            getattr(mirror, content[0])(*content[1])
        elif order == "raise":
            raise content
        else:
            return content


def _broadcast(message: Any) -> Any:
    if is_alone():
        return message
    from accelerate.utils import broadcast_object_list

    return broadcast_object_list([message])[0]

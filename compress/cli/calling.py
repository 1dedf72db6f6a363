"""Handing a command's arguments to the Python function of the same name, and printing what it returns."""

import ctypes
import logging
import platform
from typing import Any

import compress

TRAINING_VERBS = ("run", "distill", "prune")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def call(verb: str, arguments: dict[str, Any], show: str, *positional: Any) -> Any:
    """`show` names the function in `reporting.terminal` that prints the result."""
    from compress.distillation.team import is_leader
    from compress.reporting import terminal

    if not is_leader():
        logging.getLogger("compress").disabled = True
    if verb in TRAINING_VERBS:
        _reuse_freed_memory()
        first, *more = arguments["data"] or [None]
        arguments |= {"data": first, "more_data": more or None}
    as_json, shared = arguments.pop("json"), arguments.pop("shared", {})
    result = getattr(compress, verb)(*positional, **arguments, **shared)
    if is_leader():
        print(result.model_dump_json(indent=2)) if as_json else getattr(terminal, show)(result)
    return result


def _reuse_freed_memory() -> None:
    """Stop glibc from handing each freed tensor back to the system, only to fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)

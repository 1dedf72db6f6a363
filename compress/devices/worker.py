"""What runs on the device, in a temporary folder that holds the runtime and the few files that this one needs."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import edge_runtime
from compress.devices.wire import receive, send
from edge_runtime import Predictor
from edge_runtime.graph import Arrays
from edge_runtime.text import Text

GREETING = b"compress is listening\n"
# The emulator's counter writes its total to a file whenever this descriptor, which no program has, is closed.
COUNTER_DESCRIPTOR = 987_654


def serve() -> None:
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    replies.write(b"\n" + GREETING)
    replies.flush()
    with suppress(EOFError, BrokenPipeError):
        while True:
            module, function, arguments = receive(sys.stdin.buffer)
            try:
                reply = {"result": getattr(import_module(module), function)(*arguments)}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            send(replies, reply)


def append_to_file(name: str, content: bytes) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("ab") as file:
        file.write(content)


def run_graph(bundle: str, inputs: Arrays, is_encoder: bool) -> Arrays:
    graph: Any = _loaded(bundle, None).graph
    return dict((graph.encoder if is_encoder else graph).run(inputs))


def digest_of_tokens(bundle: str, texts: list[Text]) -> str:
    return digest_tokens(_loaded(bundle, None), texts)


def digest_tokens(model: Predictor, texts: list[Text]) -> str:
    return hashlib.sha256(repr(model.encoder.encode(texts)).encode()).hexdigest()


def count_instructions(bundle: str, texts: list[Text], options: dict[str, Any], counter_file: str) -> list[int]:
    """Return the instructions that each text takes, from text to answer, on one thread."""
    model = _loaded(bundle, 1)
    model(texts[:1], **options)

    def total() -> int:
        with suppress(OSError):
            os.close(COUNTER_DESCRIPTOR)
        return int(Path(counter_file).read_text())

    counts = []
    for text in texts:
        before = total()
        model([text], **options)
        counts.append(total() - before)
    return counts


@cache
def _loaded(bundle: str, threads: int | None) -> Predictor:
    return edge_runtime.load(bundle, threads)

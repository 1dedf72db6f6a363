"""Messages between compress and a device: a line of JSON, then the bytes of any arrays in it. Never a pickle."""

import json
from typing import IO, Any

import numpy as np


def send(stream: IO[bytes], message: Any) -> None:
    blobs: list[bytes] = []

    def attach(value: bytes | np.ndarray) -> dict[str, Any]:
        blobs.append(value if isinstance(value, bytes) else value.tobytes())
        form = None if isinstance(value, bytes) else [value.dtype.str, value.shape]
        return {"attached bytes": len(blobs[-1]), "form": form}

    stream.writelines([json.dumps(message, default=attach).encode(), b"\n", *blobs])
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    def detach(fields: dict[str, Any]) -> Any:
        if "attached bytes" not in fields:
            return fields
        if len(blob := stream.read(fields["attached bytes"])) < fields["attached bytes"]:
            raise EOFError
        return blob if fields["form"] is None else np.frombuffer(blob, fields["form"][0]).reshape(fields["form"][1])

    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=detach)

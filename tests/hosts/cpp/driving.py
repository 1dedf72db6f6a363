"""Building the C++ host, and calling it from Python through replay.c."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from hosts.cpp.libraries import LIBRARIES

OK, BAD_BUNDLE, BAD_INPUT, MISBEHAVES = range(4)


class Reply(NamedTuple):
    status: int
    error: str
    truncated: bool
    items: list


class Token(NamedTuple):
    id: int
    segment: int
    row: int
    source: int
    index: int
    start: int
    end: int


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-4000:]).decode(errors="replace")
    return done.stdout


def build_replay(folder, architecture, *settings):
    assert LIBRARIES.exists(), "Run .ci/cpp first."
    libraries = f"-DCMAKE_PREFIX_PATH={LIBRARIES / architecture}"
    run("cmake", "-S", Path(__file__).parent, "-B", folder, libraries, *settings)
    run("cmake", "--build", folder)
    return folder / "replay"


def call(name, text=None, second=None, top_k=0, max_answer_len=0, handle_impossible_answer=False):
    strings = (x if x is None or isinstance(x, bytes) else str(x).encode() for x in (text, second))
    head = f"{name} {top_k} {max_answer_len} {handle_impossible_answer:d} ".encode()
    return head + b"".join(b"-1:" if string is None else b"%d:%b" % (len(string), string) for string in strings)


def replay(command, calls):
    replies = [Reply(*json.loads(line)) for line in run(*command, input=b"\n".join(calls)).splitlines()]
    assert len(replies) == len(calls)
    return replies


def in_characters(text, *offsets):
    return [len(text.encode()[:offset].decode()) for offset in offsets]

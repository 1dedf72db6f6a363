"""Seeded edits to a file, for fuzzing its reader."""

import json
import random
import shutil
from pathlib import Path

import onnx

from edge_runtime.manifest import checksum

ODD_VALUES = (None, True, -1, 0, 3, 10**9, 10**30, 0.5, 1e308, "", "x", "../x", "\0", [], [[]], ["x"], {}, {"x": 1})
ODD_BYTES = (
    b"",
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b"\r",
    b"\t",
    b",",
    b"[",
    b"{",
    b"}",
    b"-",
    b"1e999",
    b"\\ud800",
    b"null",
)
REMOVED = object()


def with_other_value(content, seed):
    """Replace or remove one value. It is found by a walk from the top, so that a long list does not get them all."""
    chance, holder = random.Random(seed), (whole := json.loads(content))
    while True:
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key]) or chance.random() < 0.2:
            break
        holder = holder[key]
    holder[key] = chance.choice([*ODD_VALUES, REMOVED, REMOVED])
    if holder[key] is REMOVED:
        del holder[key]
    return json.dumps(whole).encode()


def with_other_bytes(content, seed):
    chance = random.Random(seed)
    for _ in range(chance.randint(1, 3)):
        at = int(len(content) * chance.random() ** 2)
        content = content[:at] + chance.choice(ODD_BYTES) + content[at + chance.choice([0, 1, 1, 8, len(content)]) :]
    return content


def with_weights_at(location, bundle, copy):
    """Copy a bundle, move its largest weight out to `outside.bin`, and have the graph look for it at `location`."""
    graph = onnx.load(shutil.copytree(bundle, copy) / "model.onnx")
    weight = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    copy.with_name("outside.bin").write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, location)
    weight.ClearField("raw_data")
    (copy / "model.onnx").write_bytes(graph.SerializeToString())
    seal(copy)
    return copy


def seal(bundle):
    """Make the checksums true again, as whoever edits a bundle can."""
    path = Path(bundle, "manifest.json")
    manifest = json.loads(path.read_bytes())
    manifest["checksums"] = {name: checksum(Path(bundle, name)) for name in manifest["checksums"]}
    path.write_text(json.dumps(manifest))

"""A model's per-row outputs on some data, stored so that a later check needs neither the model nor torch."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from compress.choices import Metric, Task
from compress.data.examples import Examples
from compress.errors import InputError
from compress.files import read_stored
from compress.measure.comparison import Reference
from compress.tasks import task_of

FORMAT = "compress-baseline"


class StoredArray(BaseModel):
    dtype: Literal["<f4", "<i4", "<i8", "|b1"]
    shape: tuple[int, ...]
    base64: str

    def array(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.base64), self.dtype).reshape(self.shape)


class StoredBaseline(BaseModel):
    format: Literal["compress-baseline"] = "compress-baseline"
    format_version: int = 1
    task: Task
    labels: list[str]
    settings: dict[str, Any]
    metric: Metric
    rows: int
    data_digest: str
    outputs: dict[str, StoredArray]
    outputs_digest: str

    @classmethod
    def of(cls, seen: Reference) -> StoredBaseline:
        task, examples = seen.task, seen.examples
        outputs = {
            name: {"dtype": x.dtype.str, "shape": x.shape, "base64": base64.b64encode(x.tobytes()).decode()}
            for name, x in seen.outputs.items()
        }
        model = {"task": task.name, "labels": task.labels, "settings": task.settings, "metric": seen.metric}
        data = {"rows": len(examples), "data_digest": examples.digest()}
        return cls.model_validate(model | data | {"outputs": outputs, "outputs_digest": _digest(outputs)})

    def reference(self, examples: Examples, metric: Metric | None) -> Reference:
        if examples.digest() != self.data_digest:
            fewer = f"{len(examples):,} rows, not {self.rows:,}"
            difference = "as many rows, but other texts, labels or order" if len(examples) == self.rows else fewer
            raise InputError(
                f"The data is not what the baseline was saved on: it has {difference}. "
                "Give the same data and column options, or save the baseline again with eval --save."
            )
        task, outputs = task_of(self), {name: stored.array() for name, stored in self.outputs.items()}
        return Reference(task, examples, outputs, task.metric(metric or self.metric, examples))


def read_baseline(path: Path) -> StoredBaseline:
    baseline = read_stored(path, "baseline", StoredBaseline)
    if _digest(baseline.model_dump()["outputs"]) != baseline.outputs_digest:
        raise InputError(f"{path} does not match its checksum. Save the baseline again with eval --save.")
    return baseline


def _digest(outputs: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(outputs, sort_keys=True).encode()).hexdigest()

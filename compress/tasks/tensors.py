"""Any other model. It has no metric, so it is judged by how close its outputs stay to the original's."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from compress.choices import Metric
from compress.data.examples import Columns, Examples
from compress.data.media import read_folder, temporary_arrays
from compress.data.tables import Table, from_items
from compress.errors import InputError, first_line
from compress.tasks import sheets
from compress.tasks.files import OnFiles
from compress.tasks.sheets import Sheet
from compress.tasks.task import Outputs
from edge_runtime.graph import Arrays
from edge_runtime.tensors import read_inputs
from edge_runtime.text import Text

KEPT_VALUES = 2048
# Two answers agree if they differ by less than this share of the original's variance, in every output.
CLOSE = 0.01


class Tensors(OnFiles):
    name = "tensors"
    head = "Anything"
    kind = "tensors"
    metrics = ("closeness",)
    has_labels = False
    label_names = ()
    suffixes = (".npz",)

    def decode(self, path: Path) -> Arrays:
        return read_inputs(path, self.settings["inputs"])

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        if not isinstance(data, str | Path):
            calls = [data] if isinstance(data, Mapping) else list(data)
            if not all(isinstance(call, Mapping | str | Path) for call in calls):
                raise InputError("Each call must be a dictionary or an .npz file. For rows of ids, name the task.")
            files = [temporary_arrays(call) if isinstance(call, Mapping) else str(call) for call in calls]
        elif (folder := read_folder(data, self.suffixes, labelled=False)) is not None:
            return folder
        else:
            files = [str(data)]
        return from_items("The data", enumerate({"file": file} for file in files), "call")

    def own_examples(self) -> Examples:
        names = ", ".join(self.settings["inputs"])
        raise InputError(f"This needs example inputs. Give --data a folder of .npz files, each with {names}.")

    def outputs(self, model: Any, texts: list[Text], examples: Examples) -> Outputs:
        """`values` is (calls, outputs, an even sample of each one's values). `sizes` is how many each has."""
        answers = []
        for index, file in enumerate(texts):
            try:
                answers.append([x.ravel() for _, x in sorted(model(file).items())])
            except Exception as error:  # the kinds are the model's own
                raise InputError(f"The model fails on call {index} of the data: {first_line(error)}.") from error
        values = [[_evenly(x) for x in answer] for answer in answers]
        sizes = [[x.size for x in answer] for answer in answers]
        return {"values": np.array(values), "sizes": np.array(sizes), "truncated": np.zeros(len(texts), bool)}

    def agreement(self, original: Outputs, candidate: Outputs, examples: Examples) -> Sheet:
        return Sheet(_unexplained(original, candidate).max(1) < CLOSE, sheets.mean)

    def estimated_drop(self, metric: Metric, original: Outputs, candidate: Outputs, examples: Examples) -> float:
        """The per cent of the original's variance that is lost, in the worst of the outputs."""
        return 100 * float(_unexplained(original, candidate).mean(0).max())


def _evenly(values: np.ndarray) -> np.ndarray:
    """A regular stride could land on one channel every time."""
    at = np.random.default_rng(0).integers(max(values.size, 1), size=KEPT_VALUES)
    return values[at].astype(np.float32) if values.size else np.zeros(KEPT_VALUES, np.float32)


def _unexplained(original: Outputs, candidate: Outputs) -> np.ndarray:
    """Returns (calls, outputs). An output of another size shares nothing with the original's."""
    if original["sizes"].shape != candidate["sizes"].shape:
        raise InputError("The two models do not give the same outputs, so they do not compare.")
    before, after = original["values"], candidate["values"]
    scale = np.where(before.var((0, 2)) > 0, before.var((0, 2)), np.square(before).mean((0, 2)) + 1e-12)
    return np.where(original["sizes"] == candidate["sizes"], np.square(after - before).mean(2) / scale, 1)

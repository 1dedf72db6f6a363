"""What a job has done so far. It is on disk after every stage, so that the same command can go on from it."""

import hashlib
import shutil
from pathlib import Path

from pydantic import BaseModel, ValidationError

from compress.errors import InputError
from compress.folders import Output, write_whole
from compress.model.checkpoint import Checkpoint
from compress.pruning.latency_table import LatencyTable
from compress.results import Candidate
from compress.settings import Distill, Stage

STATE_FILE = "state.json"


class Record(BaseModel):
    stage: Stage
    seconds: float
    parameters: int


class State(BaseModel):
    fingerprint: str
    spent: float = 0
    lessons: int | None = None
    """How many the stage in hand has, once the teacher is done with them."""
    latency_table: LatencyTable | None = None
    history: list[Record] = []
    candidates: list[Candidate] = []
    abandoned: list[Candidate] = []
    probe_seconds: float = 0
    """How long a search's first pruning took, or as long as judging if it only merged tokens."""
    judging_seconds: list[float] = []
    """How long each candidate took to build and judge."""

    @property
    def steps_done(self) -> int:
        return sum(record.stage.steps for record in self.history if isinstance(record.stage, Distill))

    def save(self, folder: Path) -> None:
        write_whole(folder / STATE_FILE, self.model_dump_json().encode())


def fingerprint(teacher: Checkpoint, *parts: object) -> str:
    digest = hashlib.sha256(repr((teacher.interface, teacher.model.architecture, parts)).encode())
    for weight in teacher.model.state_dict().values():
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()


def saved_state(output: Output, expected: str) -> State | None:
    """Return the state of this very job if it was interrupted. Another's is only thrown away when asked."""
    try:
        state = State.model_validate_json((output.job / STATE_FILE).read_bytes())
    except FileNotFoundError, ValidationError:
        state = None
    if state is not None and state.fingerprint == expected:
        return state
    if state is not None and not output.overwrite:
        raise InputError(
            f"{output.shown} has an unfinished job with another model, data or settings. "
            "Repeat that command to finish it, or add --overwrite to discard it."
        )
    shutil.rmtree(output.job, ignore_errors=True)
    return None

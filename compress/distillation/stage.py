"""The distill stage: training for some steps, or until some time, and saving on the way."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load, save

from compress.distillation import team
from compress.distillation.lessons import Lesson
from compress.distillation.losses import Learner
from compress.distillation.trainer import Trainer
from compress.folders import write_whole
from compress.model.building import build
from compress.model.transformer import Transformer
from compress.progress import Clock
from compress.settings import Training

SAMPLE_LESSONS = 4
SAVE_EVERY_SECONDS = 5
# Saving is spaced out so that it takes at most this share of the time.
SAVING_SHARE = 0.02


@dataclass(frozen=True)
class Stop:
    steps: float
    seconds: float
    """On the clock. At least one step is taken, whatever the time."""


def distill(
    student: Transformer,
    lesson_for: Callable[[int], Lesson],
    settings: Training,
    stop: Stop,
    clock: Clock,
    progress_file: Path,
    on_save: Callable[[], None],
) -> tuple[Transformer, int]:
    """Return the trained model and the number of steps. Training goes on from `progress_file` if it exists."""
    learner = Learner(deepcopy(student), [lesson_for(step) for step in range(SAMPLE_LESSONS)], settings)
    saved = load(progress_file.read_bytes()) if progress_file.exists() else None
    trainer = team.build_everywhere(Trainer, learner, settings, saved)
    next_save, step_seconds = time.monotonic() + SAVE_EVERY_SECONDS, 0.0
    while trainer.steps == 0 or (trainer.steps < stop.steps and clock.spent + step_seconds < stop.seconds):
        began = time.monotonic()
        loss = team.call_everywhere(trainer.step, lesson_for(trainer.steps))
        step_seconds = time.monotonic() - began
        clock.say_now_and_then(f"Distilling: step {trainer.steps:,}, loss {loss:.3f}")
        if (began := time.monotonic()) >= next_save:
            write_whole(progress_file, save(trainer.state()))
            on_save()
            next_save = time.monotonic() + max(SAVE_EVERY_SECONDS, (time.monotonic() - began) / SAVING_SHARE)
    return build(student.architecture, student.state_dict() | trainer.averaged_student()), trainer.steps

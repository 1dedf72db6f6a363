"""Putting a stored model to the task and the prefix that were asked for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from compress.errors import InputError
from edge_runtime import Predictor
from edge_runtime.bundle import TASKS
from edge_runtime.model import Settings

if TYPE_CHECKING:
    from compress.tasks.interface import Interface
    from compress.tasks.task import Described

# Tasks that differ only in what is done with the graph's outputs.
_INTERCHANGEABLE = (
    {"text-classification", "zero-shot-classification"},
    {"regression", "reranking"},
    {"text2text-generation", "translation", "summarization"},
)


@dataclass(frozen=True)
class Purpose:
    """`None` leaves the model's own."""

    model_name: str
    task: str | None
    prefix: str | None

    def interface(self, stored: Interface) -> Interface:
        task, settings = self.task_for(stored), self._settings_for(stored)
        is_same = (task, settings) == (stored.task, stored.settings)
        return stored if is_same else replace(stored, task=task, settings=settings)

    def predictor(self, stored: Predictor) -> Predictor:
        kind, settings, encoder = TASKS[self.task_for(stored)], self._settings_for(stored), stored.encoder
        if settings != stored.settings:
            encoder = kind.encoder_for(encoder.tokenizer.to_str(), encoder.max_length, settings)
        return kind(stored.graph, encoder, stored.labels, settings)

    def task_for(self, stored: Described) -> str:
        if self.task is None or self.task == stored.task:
            return stored.task
        if not any({self.task, stored.task} <= tasks for tasks in _INTERCHANGEABLE):
            raise InputError(
                f"{self.model_name} was made for {stored.task}. For {self.task}, start from the original model."
            )
        from compress.tasks import TASKS

        TASKS[self.task](stored).check(self.model_name)
        return self.task

    def _settings_for(self, stored: Described) -> Settings:
        if self.prefix is None:
            return stored.settings
        if "prefix" not in stored.settings:
            raise InputError(f"--prefix is for models that write text, and {self.model_name} does {stored.task}.")
        return {**stored.settings, "prefix": self.prefix}

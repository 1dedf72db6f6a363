"""All that lies around a model's arithmetic: how text becomes tokens, and what its outputs mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from compress.tasks import TASKS
from edge_runtime import Predictor, bundle
from edge_runtime.graph import Graph
from edge_runtime.manifest import TOKENIZER_FILE
from edge_runtime.model import Settings
from edge_runtime.text import TextEncoder

_SCORES = {"class": "Softmax", "tags": "Softmax", "labels": "Sigmoid", "value": "Identity"}


@dataclass(frozen=True)
class Interface:
    task: str
    labels: tuple[str, ...]
    tokenizer_json: str
    max_length: int
    settings: Settings = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"its task, {self.task}, is not known to this version")
        try:
            _ = self.encoder
        except Exception as error:  # tokenizers raises nothing more specific
            raise ValueError(f"its tokenizer cannot be read ({error})") from error

    @classmethod
    def read(cls, folder: Path, stored: Mapping[str, Any]) -> Interface:
        tokenizer_json = bundle.read_tokenizer(folder, stored["task"]) if stored["task"] in TASKS else ""
        return cls(
            stored["task"], tuple(stored["labels"]), tokenizer_json, stored["max_length"], stored.get("settings", {})
        )

    def stored(self) -> dict[str, Any]:
        """Return what `read` needs beside the tokenizer's file."""
        return {
            "task": self.task,
            "labels": list(self.labels),
            "max_length": self.max_length,
            "settings": self.settings,
        }

    def with_settings(self, **more: Any) -> Interface:
        return replace(self, settings={**self.settings, **more})

    def save_tokenizer(self, folder: Path) -> None:
        if self.tokenizer_json:
            (folder / TOKENIZER_FILE).write_text(self.tokenizer_json, encoding="utf-8")

    @cached_property
    def encoder(self) -> TextEncoder:
        return bundle.TASKS[self.task].encoder_for(self.tokenizer_json, self.max_length, self.settings)

    @property
    def reads_files(self) -> bool:
        return TASKS[self.task].reads_files

    @property
    def writes(self) -> bool:
        return TASKS[self.task].kind == "tokens"

    @property
    def raw_output(self) -> str:
        return bundle.TASKS[self.task].raw_output

    @property
    def scores_operator(self) -> str | None:
        """The ONNX operator that turns the raw output into `scores`, if the task has any."""
        return "Sigmoid" if self.settings.get("sigmoid") else _SCORES.get(TASKS[self.task].kind)

    def predictor(self, graph: Graph) -> Predictor:
        return bundle.TASKS[self.task](graph, self.encoder, self.labels, self.settings)

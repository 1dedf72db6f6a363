"""Tasks. Each module says how its data reads and how its outputs are scored. None imports torch."""

from dataclasses import dataclass
from functools import cached_property

from edge_runtime import TextClassifier
from edge_runtime.bundle import TASKS
from edge_runtime.graph import Graph
from edge_runtime.text import TextEncoder


@dataclass(frozen=True)
class Interface:
    """All that lies around a model's arithmetic: how text becomes tokens, and what its outputs mean."""

    task: str
    labels: tuple[str, ...]
    tokenizer_json: str
    max_length: int

    def __post_init__(self) -> None:
        try:
            _ = self.encoder
        except Exception as error:  # tokenizers raises nothing more specific
            raise ValueError(f"its tokenizer cannot be read ({error})") from error

    @cached_property
    def encoder(self) -> TextEncoder:
        return TextEncoder(self.tokenizer_json, self.max_length)

    def predictor(self, graph: Graph) -> TextClassifier:
        return TASKS[self.task](graph, self.encoder, self.labels)

"""Embeddings: a vector for each text. Pooling and normalisation are in the graph."""

from collections.abc import Iterable

import numpy as np

from edge_runtime.model import Predictor, as_texts
from edge_runtime.text import Tokens


class Embedder(Predictor):
    task = "embeddings"
    raw_output = "embedding"

    def __call__(
        self, text: str | Iterable[str], *, prompt_name: str | None = None, prompt: str | None = None
    ) -> np.ndarray:
        """Return a float32 vector, or for a list a matrix with a row for each text.

        `prompt` goes before each text. `prompt_name` picks one of the model's own, such as "query".
        """
        rows = self.rows(text, prompt_name, prompt)
        vectors = np.empty((len(rows), self.settings["dimensions"]), dtype=np.float32)
        for index, vector in self.each_output(self.raw_output, rows):
            vectors[index] = vector
        return vectors[0] if isinstance(text, str) else vectors

    def is_truncated(self, text: str, *, prompt_name: str | None = None, prompt: str | None = None) -> bool:
        """Whether the text is longer than the model reads, so that its vector stands for its start alone."""
        return self.rows(text, prompt_name, prompt)[0].truncated

    def rows(
        self, text: str | Iterable[str], prompt_name: str | None = None, prompt: str | None = None
    ) -> list[Tokens]:
        prompts, name = self.settings["prompts"], prompt_name or self.settings["default_prompt_name"]
        if prompt is None and name is not None and name not in prompts:
            raise ValueError(f"The model has no prompt called '{name}'. It has: {', '.join(prompts) or 'none'}.")
        before = prompts.get(name, "") if prompt is None else prompt
        return self.encoder.encode([f"{before}{item}" for item in as_texts(text, parts=[1])])

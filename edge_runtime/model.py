"""What every task's model shares: a graph, a tokenizer, and the checks on what it is called with."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from edge_runtime.forward import Forward
from edge_runtime.graph import BATCH_TOKENS, Arrays, Graph
from edge_runtime.text import Text, TextEncoder, Tokens, pad, similar_lengths

Settings = Mapping[str, Any]
"""What a task needs beyond its labels, as the manifest stores it."""

RUN = 64


class Predictor:
    """Call it with one input or a list of them. It holds no state, so threads may share it."""

    task: ClassVar[str]
    raw_output: ClassVar[str] = "logits"
    has_tokenizer: ClassVar[bool] = True

    def __init__(self, graph: Graph, encoder: TextEncoder, labels: Sequence[str], settings: Settings) -> None:
        self.graph, self.encoder, self.labels, self.settings = graph, encoder, list(labels), settings
        self.batch_tokens = 1 if settings.get("rows_alone") else getattr(graph, "batch_tokens", BATCH_TOKENS)

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> TextEncoder:
        return TextEncoder(tokenizer_json, max_length)

    def on(self, graph: Graph) -> Self:
        """Return the same pre- and post-processing around another graph."""
        return type(self)(graph, self.encoder, self.labels, self.settings)

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        raise NotImplementedError

    def run(self, inputs: Arrays) -> Arrays:
        """Run the bare graph on token ids. A hand-written module's takes and gives what that module did."""
        if "forward" not in self.settings:
            return self.graph.run(inputs)
        return Forward.of(self.settings["forward"]).run(self.graph, self.raw_output, inputs)

    def each_output(self, name: str, rows: Sequence[Tokens]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each row's index and its output, in any order. An output for each token includes the padding's."""
        for group in similar_lengths([len(row.ids) for row in rows], self.batch_tokens):
            yield from zip(group, self.graph.run(pad([rows[index] for index in group]))[name])

    def output(self, name: str, rows: Sequence[Tokens]) -> list[np.ndarray]:
        outputs = dict(self.each_output(name, rows))
        return [outputs[index] for index in range(len(rows))]


def as_texts(text: Any, pair: Any = None, parts: Sequence[int] = (1, 2)) -> list[Text]:
    """Return a call's inputs as a list. `parts` is how many strings each of them may have."""
    texts = _as_list(text)
    if pair is not None:
        pairs = _as_list(pair)
        if isinstance(text, str) != isinstance(pair, str) or len(texts) != len(pairs):
            raise ValueError("Give two strings, or two lists of the same length.")
        texts = list(zip(texts, pairs))
    for index, item in enumerate(texts):
        strings = item if isinstance(item, tuple | list) and len(item) == 2 else [item]
        if len(strings) not in parts or not all(isinstance(string, str) for string in strings):
            wanted = " or ".join(("a string", "a pair of strings")[count - 1] for count in parts)
            raise TypeError(f"Input {index} must be {wanted}, not {type(item).__name__}.")
    return texts


def likeliest(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the highest scores, the highest first."""
    if count < 1:
        raise ValueError(f"top_k must be at least 1, not {count}.")
    best = np.arange(len(scores)) if len(scores) < RUN * max(count, RUN) else _contenders(scores, count)
    best = np.sort(best[np.argpartition(-scores[best], count)[:count]]) if count < len(best) else best
    return best[np.argsort(-scores[best], kind="stable")]


def _contenders(scores: np.ndarray, count: int) -> np.ndarray:
    """No score can be among the best that is below the peaks of `count` runs. That rules most out quickly."""
    peaks = scores[: len(scores) // RUN * RUN].reshape(RUN, -1).max(0)
    return np.flatnonzero(~(scores < np.partition(peaks, -count)[-count]))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict) else [value]

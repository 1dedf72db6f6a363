"""A decoder's keys and values, which its graph updates in place from step to step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_runtime.graph import BATCH_TOKENS, Arrays, Graph, OnnxGraph
from edge_runtime.text import Tokens, pad, similar_lengths

# A long prompt is read in parts, which bounds the memory of its attention and of its logits.
PROMPT_TOKENS_AT_ONCE = 256
SPARE_TOKENS = 64


@dataclass(frozen=True)
class Decoder:
    """The graph that takes a step, and for an encoder-decoder the one that reads the source."""

    graph: Graph
    encoder: Graph | None
    shapes: Mapping[str, Sequence[Any]]
    """Of the step's outputs. `logits` is (rows, focus, vocabulary), and the others (rows, heads, capacity, size)."""

    def run(self, inputs: Arrays) -> Arrays:
        return self.graph.run(inputs)

    def empty_cache(self, rows: int, capacity: int) -> Arrays:
        caches = ((name.replace("present", "past"), shape) for name, shape in self.shapes.items() if name != "logits")
        return {name: np.zeros((rows, shape[1], capacity, shape[3]), np.float32) for name, shape in caches}

    def remember(self, sources: Sequence[Tokens]) -> Arrays:
        """Return what cross-attention reads of each source."""
        if self.encoder is None:
            return {}
        mask = pad([Tokens(row.ids, row.segments) for row in sources])["attention_mask"]
        memory = {"source_mask": mask}
        for group in similar_lengths([len(row.ids) for row in sources], BATCH_TOKENS):
            outputs = self.encoder.run(source_inputs([sources[index] for index in group]))
            if len(sources) == 1:
                return memory | outputs
            for name, x in outputs.items():
                if name not in memory:
                    memory[name] = np.zeros((len(sources), x.shape[1], mask.shape[1], x.shape[3]), x.dtype)
                memory[name][group, :, : x.shape[2]] = x
        return memory


def source_inputs(sources: Sequence[Tokens]) -> Arrays:
    padded = pad(sources)
    names = {"input_ids": "source_ids", "features": "source_features", "attention_mask": "source_mask"}
    return {names[name]: x for name, x in padded.items() if name in names}


class Cache:
    """Some inputs that are decoded together. Each has a row, or after `spread` a row for each of its beams."""

    def __init__(self, decoder: Decoder, prompts: Sequence[list[int]], memory: Arrays, exact: bool) -> None:
        """Unless `exact`, a quantized graph computes only the highest logits in full."""
        self._decoder, self._prompts, self._memory, self._exact = decoder, prompts, memory, np.array(exact)
        self._capacity, self._room = max(map(len, prompts)) + SPARE_TOKENS, SPARE_TOKENS
        self._past = decoder.empty_cache(len(prompts), self._capacity)
        self._lengths = np.zeros(len(prompts), np.int64)
        self._bound: tuple[Callable[[], None], Arrays, Arrays] | None = None

    def start(self) -> np.ndarray:
        """Read the prompts, and return the logits that follow each: (rows, vocabulary)."""
        if all(len(prompt) == 1 for prompt in self._prompts):
            return self.step(np.array(self._prompts)[:, 0])
        return np.concatenate([[*self.read(row)][-1] for row in range(len(self._prompts))])

    def read(self, row: int, scored: int = 1) -> Iterator[np.ndarray]:
        """Read one prompt. Yield the logits that follow each of its last `scored` tokens, some at a time."""
        prompt = self._prompts[row]
        for start in range(0, len(prompt), PROMPT_TOKENS_AT_ONCE):
            ids = prompt[start : start + PROMPT_TOKENS_AT_ONCE]
            first = max(len(prompt) - scored - start, 0)
            focus = np.arange(min(first, len(ids) - 1), len(ids))
            run, inputs, outputs = self._bind(slice(row, row + 1), len(ids), focus)
            inputs["input_ids"][0], inputs["positions"][0] = ids, range(start, start + len(ids))
            run()
            if first < len(ids):
                yield outputs["logits"][0]
        self._lengths[row] = len(prompt)

    def step(self, tokens: np.ndarray) -> np.ndarray:
        """Add a token to each row. The logits that are returned last until the next step."""
        if self._room == 0:
            self._grow()
        self._room -= 1
        self._bound = run, inputs, outputs = self._bound or self._bind(slice(None), 1, np.zeros(1, np.int64))
        inputs["input_ids"][:, 0], inputs["positions"][:, 0] = tokens, self._lengths
        run()
        self._lengths += 1
        return outputs["logits"][:, 0]

    def spread(self, beams: int) -> None:
        """An input's beams share its memory of the source."""
        self._past = {name: x.repeat(beams, 0) for name, x in self._past.items()}
        self._lengths, self._bound = self._lengths.repeat(beams), None

    def follow(self, parents: np.ndarray, differing: int) -> None:
        """Make each row go on from its parent, from which it differs in its last `differing` tokens at most."""
        moved = np.flatnonzero(parents != np.arange(len(parents)))[:, None]
        at = self._lengths[moved] - np.arange(1, differing + 1)
        for x in self._past.values() if at.size else ():
            x[moved, :, at] = x[parents[moved], :, at]

    def keep(self, going: np.ndarray) -> np.ndarray:
        """Drop the inputs that have ended, by moving the last ones into their places. Return the new order."""
        order = np.arange(going.sum())
        holes = np.flatnonzero(~going[: len(order)])
        order[holes] = len(order) + np.flatnonzero(going[len(order) :])

        def packed(x: np.ndarray) -> np.ndarray:
            by_input = x.reshape(len(going), -1)
            by_input[holes] = by_input[order[holes]]
            return x[: len(x) // len(going) * len(order)]

        self._past, self._memory = ({name: packed(x) for name, x in xs.items()} for xs in (self._past, self._memory))
        self._lengths, self._bound = packed(self._lengths), None
        return order

    def _grow(self) -> None:
        self._room = more = max(self._capacity // 2, SPARE_TOKENS)
        self._bound, self._capacity = None, self._capacity + more
        for name, x in self._past.items():
            self._past[name] = np.pad(x, [(0, 0), (0, 0), (0, more), (0, 0)])

    def _bind(self, rows: slice, tokens: int, focus: np.ndarray) -> tuple[Callable[[], None], Arrays, Arrays]:
        graph, count = self._decoder.graph, len(self._lengths[rows])
        ids, positions = np.zeros((2, count, tokens), np.int64)
        inputs = {name: x[rows] for name, x in (self._past | self._memory).items()}
        outputs = {name.replace("past", "present"): inputs[name] for name in self._past}
        inputs |= {"input_ids": ids, "positions": positions, "focus": focus, "exact": self._exact}
        outputs["logits"] = np.empty((count, len(focus), self._decoder.shapes["logits"][2]), np.float32)

        def run_and_copy() -> None:
            for name, x in graph.run(inputs).items():
                outputs[name][...] = x

        return graph.bind(inputs, outputs) if isinstance(graph, OnnxGraph) else run_and_copy, inputs, outputs

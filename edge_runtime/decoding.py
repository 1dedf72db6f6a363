"""Choosing tokens: greedily, by sampling, or by beam search. Each gives what transformers' `generate` gives."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from edge_runtime.cache import Cache
from edge_runtime.chances import log_softmax
from edge_runtime.controls import NO_TOKEN, Controls
from edge_runtime.model import likeliest

# The score of a beam that has nothing of its own yet.
UNUSED = -1e9


class Request(NamedTuple):
    prompt: list[int]
    most_new: int
    random: np.random.Generator | None
    """Each input samples from a stream of its own, so its batch does not change its text."""


Ends = Callable[[np.ndarray], bool]
"""Whether these new tokens are a whole answer."""


def decode(cache: Cache, requests: Sequence[Request], controls: Controls, ends: Ends) -> Iterator[tuple[int, int]]:
    """Yield (request's index, token), each as soon as it is known."""
    if controls.num_beams == 1:
        return _token_by_token(cache, requests, controls, ends)
    best = _beam_search(cache, requests, controls, ends)
    return ((index, token) for index, tokens in enumerate(best) for token in tokens)


def _token_by_token(
    cache: Cache, requests: Sequence[Request], controls: Controls, ends: Ends
) -> Iterator[tuple[int, int]]:
    live, history = list(range(len(requests))), _history(requests, max(request.most_new for request in requests))
    prompt, logits = max(len(request.prompt) for request in requests), cache.start()
    for step in count():
        last, at = [requests[index].most_new == step + 1 for index in live], prompt + step
        controls.constrain(logits, history[:, :at], step, last)
        if controls.do_sample:
            tokens = [_sample(row, controls, requests[index]) for row, index in zip(logits, live)]
        else:
            tokens = logits.argmax(1).tolist()
        yield from zip(live, tokens)
        history[:, at] = tokens
        going = [not (at_limit or ends(history[row, prompt : at + 1])) for row, at_limit in enumerate(last)]
        if not any(going):
            return
        if not all(going):
            order = cache.keep(np.array(going))
            live, history = [live[row] for row in order], history[order]
        logits = cache.step(history[:, at])


def _sample(scores: np.ndarray, controls: Controls, request: Request) -> int:
    tokens, logits = controls.for_sampling(scores)
    return int(tokens[_perturbed(logits, request).argmax()])


def _perturbed(logits: np.ndarray, request: Request) -> np.ndarray:
    """The highest of these are a sample without replacement."""
    assert request.random is not None
    return logits + request.random.gumbel(size=len(logits))


class _Beams:
    """One input's search."""

    def __init__(self, request: Request, controls: Controls, ends: Ends) -> None:
        self.request, self.controls, self.ends = request, controls, ends
        self.totals = np.array([0] + [UNUSED] * (controls.num_beams - 1), np.float32)
        self.finished: list[tuple[float, list[int]]] = []
        self.is_going = True

    def advance(self, scores: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """scores: (beams, vocabulary). written: (beams, steps). Return each next beam's parent and token."""
        controls, beams, length = self.controls, self.controls.num_beams, written.shape[1] + 1
        totals, parents, tokens = self._continuations(scores)
        texts = np.concatenate([written[parents], tokens[:, None]], 1)
        ended = np.array([length == self.request.most_new or self.ends(text) for text in texts])
        for rank in np.flatnonzero(ended[:beams] & (totals[:beams] > UNUSED / 2)):
            self.finished.append((totals[rank] / length**controls.length_penalty, texts[rank].tolist()))
        self.finished = sorted(self.finished, key=lambda entry: -entry[0])[:beams]
        chosen = np.argsort(ended, kind="stable")[:beams]
        self.totals = totals[chosen] + np.float32(UNUSED) * ended[chosen]
        self.is_going = not ended.all() and self._can_improve(length)
        return parents[chosen], tokens[chosen]

    def _continuations(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the best, in order, and enough that the beams stay full if every one of them can end."""
        wanted = max(2, 1 + len(self.controls.eos_token_id)) * len(scores)
        scores += self.totals[:, None]
        totals = scores.ravel()
        best = likeliest(_perturbed(totals, self.request) if self.controls.do_sample else totals, wanted)
        best = best[np.argsort(-totals[best], kind="stable")]
        return totals[best], *np.divmod(best, scores.shape[1])

    def _can_improve(self, length: int) -> bool:
        controls = self.controls
        if len(self.finished) < controls.num_beams:
            return True
        if controls.early_stopping == "never" and controls.length_penalty > 0:
            length = self.request.most_new
        return (
            controls.early_stopping is not True
            and self.totals[0] / length**controls.length_penalty > self.finished[-1][0]
        )


def _beam_search(cache: Cache, requests: Sequence[Request], controls: Controls, ends: Ends) -> list[list[int]]:
    beams, searches = controls.num_beams, [_Beams(request, controls, ends) for request in requests]
    live, history = searches, _history(requests).repeat(beams, 0)
    prompt, logits = history.shape[1], cache.start().repeat(beams, 0)
    cache.spread(beams)
    for step in count():
        parents: np.ndarray
        parents, tokens = np.empty((2, len(live), beams), np.int64)
        for index, search in enumerate(live):
            rows = slice(index * beams, (index + 1) * beams)
            last = [search.request.most_new == step + 1] * beams
            scores = _beam_scores(logits[rows], controls, history[rows], step, last)
            parents[index], tokens[index] = search.advance(scores, history[rows, prompt:])
        going = np.array([search.is_going for search in live])
        if not going.any():
            break
        parents = (parents + beams * np.arange(len(live))[:, None]).ravel()
        changed = (history[parents] != history).any(0)
        cache.follow(parents, len(changed) - int(changed.argmax()) if changed.any() else 0)
        history = np.concatenate([history[parents], tokens.reshape(-1, 1)], 1)
        if not going.all():
            order = cache.keep(going)
            history = history.reshape(len(live), -1)[order].reshape(len(order) * beams, -1)
            live = [live[index] for index in order]
        logits = cache.step(history[:, -1])
    return [search.finished[0][1] if search.finished else [] for search in searches]


def _beam_scores(
    logits: np.ndarray, controls: Controls, history: np.ndarray, step: int, last: list[bool]
) -> np.ndarray:
    scores = log_softmax(logits)
    controls.constrain(scores, history, step, last)
    for row in scores if controls.do_sample else ():
        tokens, kept = controls.for_sampling(row, fewest=len(controls.eos_token_id) + 1)
        row.fill(-np.inf)
        row[tokens] = kept
    return log_softmax(scores) if controls.renormalize_logits else scores


def _history(requests: Sequence[Request], room: int = 0) -> np.ndarray:
    longest = max(len(request.prompt) for request in requests)
    return np.array([[NO_TOKEN] * (longest - len(x.prompt)) + x.prompt + [NO_TOKEN] * room for x in requests])

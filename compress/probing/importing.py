"""From a hand-written module to a checkpoint that provably computes the same, and that holds none of its code."""

from collections import deque
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from compress.errors import GENERAL_PATH, InputError
from compress.importers.family import Weights
from compress.importers.modules import AnyModule
from compress.model.architecture import Architecture
from compress.model.building import build
from compress.model.checkpoint import Checkpoint
from compress.model.positions import MASKED
from compress.probing.calling import Calling, Rows, callings
from compress.probing.embeddings import embedding_weights
from compress.probing.heads import as_two_classes, head_switches, head_weights
from compress.probing.interface import interface_for, task_for
from compress.probing.misfit import Misfit, Reached
from compress.probing.probes import Probes, probes_for
from compress.probing.stack import Stack, take_stack, within
from compress.probing.twin import TOLERANCE, Twin, proven
from compress.probing.watching import Step, steps_in, watch
from compress.progress import log
from compress.tasks import TASKS
from edge_runtime.forward import ENDINGS, Forward

_OUTPUT_AXES = {1: ["b"], 2: ["bc"], 3: ["blc", "lbc", "bcl"]}


@torch.no_grad()
def import_module(module: AnyModule, name: str, task: str | None, labels: Sequence[str] | None) -> Checkpoint:
    try:
        calling, twin = _first_that_fits(module)
    except Misfit as misfit:
        raise InputError(f"{name} cannot be pruned or distilled: {misfit}. As it is, {GENERAL_PATH}") from misfit
    task = task_for(twin.model.architecture, twin.forward, task, name)
    twin = _for_task(twin, task)
    log.info(f"{name} is {_described(twin.model.architecture)}, for {task}")
    return Checkpoint(twin.model, interface_for(twin, calling, name, task, labels))


def _first_that_fits(module: AnyModule) -> tuple[Calling, Twin]:
    misfits = []
    for calling in callings(module):
        try:
            sides = probes_for(calling)
            return calling, reduce(proven, sides, _with_the_best_head(_body(sides), sides))
        except Misfit as misfit:
            misfits.append(misfit)
    raise max(misfits, key=lambda misfit: misfit.reached)


def _body(sides: list[Probes]) -> Stack:
    """All but the head's switches. An encoder and its decoder get one vocabulary, as they will have one tokenizer."""
    last, words = sides[-1], max(len(side.table) for side in sides)
    steps = deque(steps_in(watch(last.calling, last.short(1))))
    seen = len(steps)
    *encoders, stack = (_with_embeddings(steps, seen - len(steps), side, words) for side in sides)
    sizes, weights = stack.sizes, stack.weights | head_weights(steps, last.table, stack.is_causal)
    for encoder in encoders:
        sizes |= {"encoder": encoder.sizes | {"pooling": "none"}}
        weights |= within("encoder", encoder.weights)
        weights["head.output.weight"] = _with_rows(weights["head.output.weight"], words)
        weights["head.output.bias"] = _with_rows(weights["head.output.bias"], words, MASKED)
    weights = {name: x.clone(memory_format=torch.contiguous_format) for name, x in weights.items()}
    return Stack(sizes | {"kind": "tokens" if stack.is_causal else "class"}, weights, stack.is_causal)


def _with_embeddings(steps: deque[Step], first_step: int, probes: Probes, words: int) -> Stack:
    weights, calling = embedding_weights(probes, first_step), probes.calling
    weights["embeddings.words.weight"] = _with_rows(weights["embeddings.words.weight"], words)
    stack = take_stack(steps, has_source=calling.beside is not None and not calling.of_source)
    sizes = {"vocabulary": words, "word_size": probes.table.shape[1], "segments": 0, "positions": probes.longest}
    return Stack(stack.sizes | sizes, stack.weights | weights, stack.is_causal)


def _with_rows(x: torch.Tensor, rows: int, value: float = 0) -> torch.Tensor:
    return functional.pad(x, (*[0, 0] * (x.ndim - 1), 0, rows - len(x)), value=value)


def _with_the_best_head(body: Stack, sides: list[Probes]) -> Twin:
    calling, rows = sides[-1].calling, Rows.whole(sides[-1].short())
    (output, theirs), tried = calling(rows), []
    if not np.isfinite(theirs).all():
        raise Misfit(Reached.HEAD, "it gives NaN or infinite outputs")
    taken: dict[str, Any] = dict(zip(("tokens", "source"), (side.sequences for side in reversed(sides))))
    layouts = _OUTPUT_AXES.get(theirs.ndim, [])
    forwards = [Forward(**taken, output=output, output_axes=x, ending=ending) for x in layouts for ending in ENDINGS]
    for switches in head_switches(body.weights, by_token=theirs.ndim == 3) if forwards else ():
        model = build(Architecture(**body.sizes, **switches), body.weights)
        twins = [Twin(model, forward) for forward in forwards]
        raw = twins[0].raw(calling, rows)
        tried += [(twin.gaps(raw, theirs, rows.real).max(), twin) for twin in twins]
    gap, best = min(tried, key=lambda trial: trial[0], default=(np.inf, None))
    if best is None or gap > TOLERANCE:
        raise Misfit(
            Reached.HEAD,
            "its output is not that of its layers and its head, read at the first, the last or each token, "
            "or from their mean or maximum",
        )
    return best


def _for_task(twin: Twin, task: str) -> Twin:
    sizes, kind = twin.model.architecture, TASKS[task].kind
    weights: Weights = twin.model.state_dict()
    if binary := kind == "class" and sizes.outputs == 1:
        sizes, weights = sizes.model_copy(update={"outputs": 2}), as_two_classes(weights)
    return Twin(build(sizes.model_copy(update={"kind": kind}), weights), twin.forward._replace(binary=binary))


def _described(sizes: Architecture) -> str:
    kind = f"{'pre' if sizes.pre_norm else 'post'}-norm {'decoder' if sizes.is_causal else 'encoder'}"
    layers = sum(layer.heads > 0 for layer in sizes.layers)
    own = f"a {kind} of {layers} layers, {sizes.layers[0].heads} heads and width {sizes.hidden}"
    return own if sizes.encoder is None else f"{_described(sizes.encoder)}, and {own}"

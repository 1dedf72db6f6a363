"""From a hand-written module to a checkpoint that provably computes the same, and that holds none of its code."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from compress.errors import GENERAL_PATH, InputError
from compress.importers.family import Weights
from compress.importers.modules import AnyModule
from compress.model.architecture import Architecture
from compress.model.building import build
from compress.model.checkpoint import Checkpoint
from compress.model.transformer import Transformer
from compress.probing.calling import Calling, callings, laid_out
from compress.probing.embeddings import Probes, embedding_weights
from compress.probing.heads import as_two_classes, head_switches, head_weights
from compress.probing.interface import interface_for, task_for
from compress.probing.misfit import Misfit, Reached
from compress.probing.stack import take_stack
from compress.probing.watching import steps_in, watch
from compress.progress import log
from compress.tasks import TASKS
from edge_runtime.forward import ENDINGS, Forward, Sequences

TOLERANCE = 1e-3
PROOF_ROWS = 7
# A chance that is near zero says as much about its logit as any other does, on this scale.
_ON_A_LOG_SCALE = ("softmax", "sigmoid")


@dataclass(frozen=True)
class Twin:
    """Our Transformer, and how to call it as the module is called."""

    model: Transformer
    forward: Forward

    def raw(self, ids: np.ndarray, real: np.ndarray) -> np.ndarray:
        return self.model(torch.from_numpy(ids), torch.from_numpy(real).long()).numpy()

    def gaps(self, raw: np.ndarray, theirs: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Return each row's largest difference at a real token, as a share of the spread of the module's outputs."""
        axes = "blc" if raw.ndim == 3 else "bc"
        pair = [self.forward._replace(output_axes=axes).finished(raw), laid_out(theirs, self.forward.output_axes, axes)]
        if pair[0].shape != pair[1].shape:
            return np.full(len(raw), np.inf)
        with np.errstate(invalid="ignore"):
            found, expected = (np.log(x + 1e-20) if self.forward.ending in _ON_A_LOG_SCALE else x for x in pair)
            counted = real if raw.ndim == 3 else np.ones(len(raw), bool)
            gaps = np.where(counted, np.abs(found - expected).max(-1), 0) / (expected[counted].std() + 0.01)
        return np.nan_to_num(gaps.reshape(len(raw), -1).max(1), nan=np.inf)

    def gaps_on(self, calling: Calling, ids: np.ndarray, real: np.ndarray | None = None) -> np.ndarray:
        real = np.ones(ids.shape, bool) if real is None else real
        return self.gaps(self.raw(ids, real), calling(ids, real)[1], real)


@torch.no_grad()
def import_module(module: AnyModule, name: str, task: str | None, labels: Sequence[str] | None) -> Checkpoint:
    misfits = []
    try:
        for calling in callings(module):
            try:
                twin = _twin_of(calling, task, name)
            except Misfit as misfit:
                misfits.append(misfit)
            else:
                task = task_for(twin.model.architecture, twin.forward, task, name)
                log.info(f"{name} is {_described(twin.model.architecture)}, for {task}")
                length = calling.example_ids.shape[1]
                interface = interface_for(twin.model.architecture, twin.forward, module, name, task, labels, length)
                return Checkpoint(twin.model, interface)
    except Misfit as misfit:
        misfits.append(misfit)
    furthest = max(misfits, key=lambda misfit: misfit.reached)
    raise InputError(f"{name} cannot be pruned or distilled: {furthest}. As it is, {GENERAL_PATH}") from furthest


def _twin_of(calling: Calling, task: str | None, name: str) -> Twin:
    probes = Probes(calling)
    weights = embedding_weights(calling, probes)
    steps = deque(steps_in(watch(calling, probes.short(1))))
    stack = take_stack(steps)
    weights |= stack.weights | head_weights(steps, probes.table, stack.is_causal)
    weights = {name: x.clone(memory_format=torch.contiguous_format) for name, x in weights.items()}
    sizes = stack.sizes | {"vocabulary": len(probes.table), "word_size": probes.table.shape[1], "segments": 0}
    sizes |= {"positions": probes.longest, "kind": "tokens" if stack.is_causal else "class"}
    twin = _with_the_best_head(calling, probes, sizes, weights)
    twin = _with_its_padding_id(_for_task(twin, task, name), calling, probes)
    _prove(twin, calling, probes)
    return twin


def _with_the_best_head(calling: Calling, probes: Probes, sizes: dict[str, Any], weights: Weights) -> Twin:
    ids = probes.short(PROOF_ROWS)
    (output, theirs), real, tried = calling(ids), np.ones(ids.shape, bool), []
    if not np.isfinite(theirs).all():
        raise Misfit(Reached.HEAD, "it gives NaN or infinite outputs")
    layouts = {1: ["b"], 2: ["bc"], 3: ["blc", "lbc", "bcl"]}.get(theirs.ndim, [])
    tokens = _sequences(calling, probes)
    for switches in head_switches(weights, by_token=theirs.ndim == 3):
        model = build(Architecture(**sizes, **switches), weights)
        twins = [Twin(model, Forward(tokens, output, axes, ending)) for axes in layouts for ending in ENDINGS]
        raw = twins[0].raw(ids, real) if twins else theirs
        tried += [(twin.gaps(raw, theirs, real).max(), twin) for twin in twins]
    gap, best = min(tried, key=lambda trial: trial[0], default=(np.inf, None))
    if best is None or gap > TOLERANCE:
        raise Misfit(
            Reached.HEAD,
            "its output is not that of its layers and its head, read at the first, the last or each token, "
            "or from their mean or maximum",
        )
    return best


def _sequences(calling: Calling, probes: Probes) -> Sequences:
    (name, ids), padding = calling.ids, calling.padding
    tokens = Sequences(name, ids.axes, len(probes.table), probes.longest)
    return tokens._replace(mask=padding[0], mask_axes=padding[1].axes, real=padding[1].shown) if padding else tokens


def _for_task(twin: Twin, task: str | None, name: str) -> Twin:
    sizes, weights = twin.model.architecture, twin.model.state_dict()
    kind = TASKS[task_for(sizes, twin.forward, task, name)].kind
    if binary := kind == "class" and sizes.outputs == 1:
        sizes, weights = sizes.model_copy(update={"outputs": 2}), as_two_classes(weights)
    return Twin(build(sizes.model_copy(update={"kind": kind}), weights), twin.forward._replace(binary=binary))


def _with_its_padding_id(twin: Twin, calling: Calling, probes: Probes) -> Twin:
    """A module that makes its own mask differs from ours on one id alone."""
    ids = probes.short(len(probes.suspects))
    ids[:, probes.length // 2 + 1 :] = probes.suspects[:, None]
    special = probes.suspects[twin.gaps_on(calling, ids) > TOLERANCE].tolist()
    if len(special) > 1:
        raise Misfit(Reached.PADDING, f"it treats the ids {special} unlike the others, and only one can be padding")
    tokens = twin.forward.tokens._replace(padding_id=next(iter(special), None))
    return replace(twin, forward=twin.forward._replace(tokens=tokens))


def _prove(twin: Twin, calling: Calling, probes: Probes) -> None:
    if (gap := twin.gaps_on(calling, probes.long())[0]) > TOLERANCE:
        raise Misfit(Reached.HEAD, f"on a row of {probes.longest} tokens, the imported model is {gap:.1%} off")
    tokens, ids = twin.forward.tokens, probes.short(PROOF_ROWS)
    if tokens.mask is None and tokens.padding_id is None:
        return
    real = np.arange(probes.length) < np.linspace(1, probes.length, PROOF_ROWS).round()[:, None]
    ids = ids if tokens.padding_id is None else np.where(real, ids, tokens.padding_id)
    if (gap := twin.gaps_on(calling, ids, real).max()) > TOLERANCE:
        raise Misfit(
            Reached.PADDING,
            f"padding changes its answer, by up to {gap:.0%} of its spread. "
            "Its attention and its pooling must both leave the padding out",
        )


def _described(sizes: Architecture) -> str:
    kind = f"{'pre' if sizes.pre_norm else 'post'}-norm {'decoder' if sizes.is_causal else 'encoder'}"
    layers = sum(layer.heads > 0 for layer in sizes.layers)
    return f"a {kind} of {layers} layers, {sizes.layers[0].heads} heads and width {sizes.hidden}"

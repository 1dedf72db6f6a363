"""Our Transformer beside the module that it is to equal, and the proof that it does."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from compress.model.transformer import Transformer
from compress.probing.calling import Calling, Rows, laid_out
from compress.probing.misfit import Misfit, Reached
from compress.probing.probes import ROWS, Probes
from edge_runtime.forward import Forward

TOLERANCE = 1e-3
# A chance that is near zero says as much about its logit as any other does, on this scale.
_ON_A_LOG_SCALE = ("softmax", "sigmoid")
_INPUTS = {False: ("input_ids", "attention_mask"), True: ("source_ids", "source_mask")}


@dataclass(frozen=True)
class Twin:
    model: Transformer
    forward: Forward

    def raw(self, calling: Calling, rows: Rows) -> np.ndarray:
        sides = calling.sides(rows)
        inputs = {name: torch.from_numpy(x).long() for side in sides for name, x in zip(_INPUTS[side], sides[side])}
        return self.model(**inputs).numpy()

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

    def gaps_on(self, calling: Calling, rows: Rows) -> np.ndarray:
        return self.gaps(self.raw(calling, rows), calling(rows)[1], calling.sides(rows)[False].real)


def proven(twin: Twin, probes: Probes) -> Twin:
    """Compare the two on the longest row and on a padded batch. Return the twin with the id that is padding."""
    calling = probes.calling
    if (gap := twin.gaps_on(calling, Rows.whole(probes.long()))[0]) > TOLERANCE:
        raise Misfit(Reached.HEAD, f"on a row of {probes.longest} tokens, the imported model is {gap:.1%} off")
    tokens, ids = probes.sequences._replace(padding_id=_padding_id(twin, probes)), probes.short()
    if tokens.mask is not None or tokens.padding_id is not None:
        real = np.arange(probes.length) < np.linspace(1, probes.length, ROWS).round()[:, None]
        ids = ids if tokens.padding_id is None else np.where(real, ids, tokens.padding_id)
        if twin.gaps_on(calling, Rows(ids, real)).max() > TOLERANCE:
            reason = "padding changes its answer. Its attention and its pooling must both leave the padding out"
            raise Misfit(Reached.PADDING, reason)
    forward = twin.forward._replace(source=tokens) if calling.of_source else twin.forward._replace(tokens=tokens)
    return replace(twin, forward=forward)


def _padding_id(twin: Twin, probes: Probes) -> int | None:
    """A module that makes its own mask differs from ours on one id alone."""
    ids = probes.short(len(probes.suspects))
    ids[:, probes.length // 2 + 1 :] = probes.suspects[:, None]
    special = probes.suspects[twin.gaps_on(probes.calling, Rows.whole(ids)) > TOLERANCE].tolist()
    if len(special) > 1:
        raise Misfit(Reached.PADDING, f"it treats the ids {special} unlike the others, and only one can be padding")
    return next(iter(special), None)

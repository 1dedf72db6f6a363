"""What a model would choose at each token of a given text, in a form that is small and holds none of that text."""

import hashlib

import numpy as np
import scipy

from compress.data.examples import content_of
from compress.tasks.task import Outputs
from edge_runtime.generation import Generator, Start
from edge_runtime.text import Text

KEPT_TOKENS = 8


def choices_along(
    model: Generator, starts: list[Start], paths: list[list[int]], texts: list[Text], original: Outputs | None
) -> Outputs:
    """Each token has as `options` the original's likeliest few, and a last one for the rest.

    `log_chances` are the model's own for those, and `rank` is the one that it would choose.
    """
    lengths, tokens = np.array([len(path) for path in paths]), np.array([x for path in paths for x in path], np.int32)
    seal, surprise, done = _seal(texts, lengths), np.zeros(len(paths), np.float32), 0
    options = np.zeros((len(tokens), KEPT_TOKENS), np.int32) if original is None else original["options"] ^ seal[:, 1:]
    chosen, log_chances = np.zeros(len(tokens), np.int32), np.zeros((len(tokens), KEPT_TOKENS + 1), np.float32)
    for row, (start, path) in enumerate(zip(starts, paths)):
        for logits in model.logits_along(start, path):
            span = slice(done, done := done + len(logits))
            chosen[span], taken = logits.argmax(1), logits[np.arange(len(logits)), tokens[span]]
            kept = _take_out(logits, options[span], choose=original is None)
            total = scipy.special.logsumexp(kept, 1)
            log_chances[span] = kept - total[:, None]
            surprise[row] += (total - taken).sum()
    rank = np.c_[options == chosen[:, None], np.ones(len(chosen), bool)].argmax(1)
    sealed = {"path": tokens ^ seal[:, 0], "options": options ^ seal[:, 1:]}
    return sealed | {"lengths": lengths, "surprise": surprise, "log_chances": log_chances, "rank": rank}


def part_of(outputs: Outputs, rows: range) -> Outputs:
    """Return as much of these rows' outputs as a comparison follows."""
    first, lengths = outputs["lengths"][: rows.start].sum(), outputs["lengths"][rows]
    return {"lengths": lengths} | {name: outputs[name][first : first + lengths.sum()] for name in ("path", "options")}


def paths_of(outputs: Outputs, texts: list[Text]) -> list[list[int]]:
    tokens = outputs["path"] ^ _seal(texts, outputs["lengths"])[:, 0]
    return [path.tolist() for path in np.split(tokens, outputs["lengths"].cumsum()[:-1])]


def vocabulary_digest(model: Generator) -> np.ndarray:
    tokens = repr(sorted(model.encoder.tokenizer.get_vocab().items()))
    return np.frombuffer(hashlib.sha256(tokens.encode()).digest(), "<i4")


def _take_out(logits: np.ndarray, options: np.ndarray, choose: bool) -> np.ndarray:
    """Return the options' logits, and one for all the rest. `logits` is used up, and `options` filled if `choose`."""
    rows, kept = np.arange(len(logits)), []
    for option in options.T:
        if choose:
            option[:] = logits.argmax(1)
        kept.append(logits[rows, option])
        logits[rows, option] = -np.inf
    logits -= (peak := logits.max(1))[:, None]
    return np.stack([*kept, peak + np.log(np.exp(logits, out=logits).sum(1))], 1)


def _seal(texts: list[Text], lengths: np.ndarray) -> np.ndarray:
    """Outputs may be stored, and tokens are text. So they are kept under a key that only their row's input gives."""
    hashes, width = (
        (hashlib.shake_256(str(content_of(text)).encode(errors="replace")) for text in texts),
        1 + KEPT_TOKENS,
    )
    keys = (digest.digest(4 * width * length) for digest, length in zip(hashes, lengths.tolist()))
    return np.frombuffer(b"".join(keys), "<i4").reshape(-1, width)

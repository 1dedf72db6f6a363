"""BLEU, chrF and ROUGE, from the field's own scorers, kept row by row."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from types import SimpleNamespace

import numpy as np

from compress.tasks import sheets
from compress.tasks.sheets import Sheet
from compress.tasks.task import Outputs
from edge_runtime.windows import UNSPACED

_ROUGES = {"rouge-1": "rouge1", "rouge-2": "rouge2", "rouge-l": "rougeL"}
WORD = re.compile(f"[{UNSPACED}]|[^\\W{UNSPACED}]+")


def is_unspaced(references: Iterable[Sequence[str]]) -> bool:
    letters = "".join(row[0] for row in references)
    return 2 * len(re.findall(f"[{UNSPACED}]", letters)) > len(letters)


def statistics(written: Sequence[str], references: Iterable[Sequence[str]]) -> Outputs:
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu import BLEU, CHRF

    references = list(references)
    streams = list(zip_longest(*references))
    scorers = {"bleu": BLEU(tokenize="char" if is_unspaced(references) else "13a", force=True), "chrf": CHRF()}
    # These are the rows that sacrebleu's own significance tests resample.
    outputs = {name: np.array(scorer._extract_corpus_statistics(written, streams)) for name, scorer in scorers.items()}
    rouge = RougeScorer(_ROUGES.values(), tokenizer=SimpleNamespace(tokenize=_rouge_words))
    scores = [rouge.score_multi(row, text) for text, row in zip(written, references)]
    return outputs | {
        name: np.array([row[kind].fmeasure for row in scores], np.float32) for name, kind in _ROUGES.items()
    }


def _rouge_words(text: str) -> list[str]:
    """rouge-score's own rule drops every letter outside ASCII."""
    return WORD.findall(text.lower().replace("_", " "))


def sheet(metric: str, outputs: Outputs) -> Sheet:
    from sacrebleu import BLEU, CHRF

    if metric in _ROUGES:
        return Sheet(outputs[metric], sheets.mean)
    scorer = BLEU() if metric == "bleu" else CHRF()
    return Sheet(outputs[metric], lambda rows: scorer._compute_score_from_stats(rows.sum(0).tolist()).score)

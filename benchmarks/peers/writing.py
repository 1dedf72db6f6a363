"""Time our bundles beside CTranslate2's INT8. Ours go from text to text; the peer is handed tokens and returns them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2.converters import TransformersConverter

import edge_runtime
from compress.measure.footprint import folder_bytes
from compress.measure.timing import time_calls
from compress.results import Latency
from compress.tasks import text_metrics

Tokens = list[list[str]]


def writing(model: str, work: str, ours: list[str], loads: list[dict[str, Any]], scored: list[list[str]]) -> Any:
    """A load has `texts`, `batch`, `threads`, `beams`, and `tokens` if so many must be written whatever they are."""
    folder = Path(work)
    if not folder.exists():
        TransformersConverter(model).convert(work, quantization="int8")
    results = {"peer_mb": folder_bytes(folder) / 1e6, "loads": [_race(work, ours, **load) for load in loads]}
    if scored:
        bundle, (sources, references) = _load(ours[0], 1), zip(*scored)
        tokenizer: Any = bundle.encoder.tokenizer
        written = _peer(work, bundle, threads=0, beams=1, tokens=None)(_tokens(bundle, list(sources)))
        texts = [tokenizer.decode([tokenizer.token_to_id(token) for token in row]) for row in written]
        results["peer_bleu"] = text_metrics.sheet(
            "bleu", text_metrics.statistics(texts, [[x] for x in references])
        ).score
    return results


def _race(
    work: str, ours: list[str], texts: list[str], batch: int, threads: int, beams: int, tokens: int | None
) -> Any:
    bundles = [_load(folder, threads) for folder in ours]
    options = {"num_beams": beams, "do_sample": False, "max_new_tokens": tokens, "min_new_tokens": tokens}
    batches = [texts[start : start + batch] for start in range(0, len(texts), batch)]
    contenders: list[Any] = [(lambda rows, x=bundle: x(rows, **options), batches) for bundle in bundles]
    contenders.append(
        (_peer(work, bundles[0], threads, beams, tokens), [_tokens(bundles[0], rows) for rows in batches])
    )
    *timings, peer = map(Latency.of, time_calls(contenders, warm_up=1))
    ratios = [min(peer.p50_ms / timing.p50_ms, peer.mean_ms / timing.mean_ms) for timing in timings]
    prompt = np.mean([len(row) for row in _tokens(bundles[0], texts)])
    load = {"batch": batch, "threads": threads, "beams": beams, "tokens": tokens, "prompt_tokens": prompt}
    return load | {"peer": dict(peer), "ours": [dict(x) | {"times_peer": ratio} for x, ratio in zip(timings, ratios)]}


def _peer(
    folder: str, like: edge_runtime.Generator, threads: int, beams: int, tokens: int | None
) -> Callable[[Tokens], Tokens]:
    place = {"compute_type": "int8", "intra_threads": threads}
    most, least = tokens or like.controls().most_new(1), tokens or 0
    if like.has_source:
        translator = ctranslate2.Translator(folder, **place)
        lengths = {"max_decoding_length": most, "min_decoding_length": least, "max_batch_size": 32}
        return lambda rows: [x.hypotheses[0] for x in translator.translate_batch(rows, beam_size=beams, **lengths)]
    generator = ctranslate2.Generator(folder, **place)
    # Without the prompt in its result, it reads the prompt in one pass, which is its fast way.
    lengths = {"max_length": most, "min_length": least, "include_prompt_in_result": False}
    return lambda rows: [x.sequences[0] for x in generator.generate_batch(rows, beam_size=beams, **lengths)]


def _load(folder: str, threads: int) -> edge_runtime.Generator:
    model = edge_runtime.load(folder, threads)
    assert isinstance(model, edge_runtime.Generator)
    return model


def _tokens(model: edge_runtime.Generator, texts: list[str]) -> Tokens:
    return [[str(model.encoder.tokenizer.id_to_token(x)) for x in row.ids] for row in model.encoder.encode(texts)]

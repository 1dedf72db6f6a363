"""Time our bundles beside llama.cpp at about the same bits. The peer is handed token ids, and we are not."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from huggingface_hub import snapshot_download

import edge_runtime
from compress.measure.footprint import folder_bytes
from compress.measure.timing import time_calls
from compress.results import Latency

FORMS = {"Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, "Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0}


def llama_cpp_race(
    model: str, source: str, work: str, ours: list[str], prompts: dict[str, list[str]], tokens: int
) -> Any:
    """`source` is a checkout of llama.cpp, for its converter."""
    files, results = _convert(model, Path(source), Path(work)), []
    bundles = [edge_runtime.load(folder, threads=1) for folder in ours]
    peers = [
        llama_cpp.Llama(str(x), n_ctx=1024, n_threads=1, n_threads_batch=1, flash_attn=True, verbose=False)
        for x in files
    ]
    sizes = [*(folder_bytes(Path(folder)) for folder in ours), *(file.stat().st_size for file in files)]
    for kind, texts in prompts.items():
        ids, timings = [row.ids for row in bundles[0].encoder.encode(texts)], []
        for count in (1, tokens):
            contenders: list[Any] = [(partial(x, max_new_tokens=count, min_new_tokens=count), texts) for x in bundles]
            contenders += [(partial(_greedily, peer, count), ids) for peer in peers]
            timings.append([Latency.of(seconds).p50_ms for seconds in time_calls(contenders, warm_up=1)])
        for name, size, first, whole in zip([*(Path(x).parent.name for x in ours), *FORMS], sizes, *timings):
            speed = {"first_token_ms": first, "tokens_per_second": 1000 * (tokens - 1) / (whole - first)}
            results.append({"prompt": kind, "name": name, "size_mb": size / 1e6, **speed})
    return results


def _convert(model: str, source: Path, work: Path) -> list[Path]:
    whole, files = work / "f16.gguf", [work / f"{name}.gguf" for name in FORMS]
    if not files[-1].exists():
        work.mkdir(parents=True, exist_ok=True)
        folder = snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        subprocess.run(
            [sys.executable, source / "convert_hf_to_gguf.py", folder, "--outtype", "f16", "--outfile", whole],
            check=True,
        )
        for file, form in zip(files, FORMS.values()):
            settings = llama_cpp.llama_model_quantize_default_params()
            settings.ftype = form
            llama_cpp.llama_model_quantize(bytes(whole), bytes(file), settings)
    return files


def _greedily(peer: llama_cpp.Llama, count: int, ids: list[int]) -> None:
    peer.reset()
    for _ in range(count):
        peer.eval(ids)
        ids = [int(np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(peer.ctx, -1), [peer.n_vocab()]).argmax())]

"""The inputs that a graph is watched on while it is quantized."""

from pathlib import Path

import numpy as np

from compress.data.examples import Examples
from compress.exporting.bundles import Exported
from compress.tasks import task_of
from compress.tasks.tensors import Tensors
from edge_runtime import Generator
from edge_runtime.cache import source_inputs
from edge_runtime.graph import Arrays
from edge_runtime.text import pad

# A decoder's row has an output for each token, and each output a logit for each word, so few of either are needed.
DECODER_ROWS, WRITTEN_TOKENS, LONGEST_PROMPT = 32, 24, 256


def samples_for(exported: Exported, examples: Examples, rows: int) -> list[Arrays]:
    task = task_of(exported.interface)
    texts = Examples(task.inputs(examples.sample(rows))).sample(rows).texts
    if isinstance(task, Tensors):
        return [task.decode(Path(str(file))) for file in texts]
    if not exported.interface.writes:
        return [pad(exported.interface.encoder.encode([text])[:1]) for text in texts]
    model = exported.predictor()
    assert isinstance(model, Generator)
    starts = [model.start(str(text)) for text in texts[:DECODER_ROWS]]
    starts = [start._replace(ids=start.ids[: min(LONGEST_PROMPT, model.settings["longest"] // 2)]) for start in starts]
    starts = [model.settled(start) for start in starts]
    written = model.write(starts, model.controls(do_sample=True, seed=0, num_beams=1, max_new_tokens=WRITTEN_TOKENS))
    samples = []
    for start, text in zip(starts, written):
        ids = np.array([start.ids + text.ids[:-1]])
        places = np.arange(ids.shape[1])
        step = {"input_ids": ids, "positions": places[None], "focus": places[-WRITTEN_TOKENS:], "exact": np.array(True)}
        samples.append(
            step | model.graph.empty_cache(1, len(places)) | (source_inputs([start.source]) if start.source else {})
        )
    return samples

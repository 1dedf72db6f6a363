"""A causal language model on nn.TransformerEncoder learns Python's own help text. Then it is compressed.

python recipes/modules/language_model.py OUT [BUDGET]
"""

import logging
import math
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from race import compare, race
from torch import nn

import compress
import edge_runtime

CHARACTERS, CONTEXT = 128, 64


class LanguageModel(nn.Module):
    def __init__(self, d_model=128, nhead=4, d_hid=512, nlayers=4):
        super().__init__()
        self.embedding = nn.Embedding(CHARACTERS, d_model)
        self.positions = nn.Embedding(CONTEXT, d_model)
        layer = nn.TransformerEncoderLayer(d_model, nhead, d_hid, dropout=0.0)
        self.encoder = nn.TransformerEncoder(layer, nlayers, enable_nested_tensor=False)
        self.decoder = nn.Linear(d_model, CHARACTERS)

    def forward(self, src):
        """src is (length, batch), and the result (length, batch, characters)."""
        x = self.embedding(src) + self.positions(torch.arange(src.size(0))).unsqueeze(1)
        mask = nn.Transformer.generate_square_subsequent_mask(src.size(0))
        return self.decoder(self.encoder(x, mask, is_causal=True))


def make_data():
    """Return rows of characters to train on, to validate by and to test by."""
    paragraphs = dict.fromkeys(" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n"))
    text = torch.tensor(list(" ".join(paragraphs).encode("ascii", "ignore")))
    rows = text.unfold(0, CONTEXT, CONTEXT)
    return rows[torch.randperm(len(rows))].split([len(rows) - 800, 400, 400])


def train(model, rows, epochs=2, batch_size=16):
    optimizer = torch.optim.AdamW(model.parameters())
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(rows)).split(batch_size)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=len(batches))
    for batch in batches:
        src = rows[batch].T
        loss = nn.functional.cross_entropy(model(src[:-1]).flatten(0, 1), src[1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def perplexity(logits, rows):
    return math.exp(nn.functional.cross_entropy(logits[:-1].flatten(0, 1), rows.T[1:].flatten()))


def race_at_writing(fp32, compressed, prompts):
    """The module has no cache, so its export reads the whole text again for each character."""
    export, bundle = (edge_runtime.load(folder, threads=1) for folder in (fp32, compressed))

    def with_the_export(ids):
        while len(ids) < CONTEXT:
            ids = [*ids, export.run({"src": np.array(ids)[:, None]})["output"][-1, 0].argmax()]
        return ids

    def with_the_bundle(ids):
        return ids + bundle(" ".join(map(str, ids)), max_new_tokens=CONTEXT - len(ids)).ids

    print(f"It writes: {bytes(with_the_bundle(prompts[0])).decode()}")
    race(f"Writing {CONTEXT - len(prompts[0])} characters", with_the_export, with_the_bundle, prompts)


def main(out, budget="4m"):
    torch.manual_seed(0)
    training, validation, test = make_data()
    model, example = LanguageModel(), test[:2].T
    train(model, training)

    fp32 = compress.export(model, example_inputs=example, out=Path(out, "fp32"))
    small = compress.run(
        model, training, eval=validation, example_inputs=example, max_drop=5, budget=budget, out=Path(out, "run")
    )

    counts = training.flatten().bincount(minlength=CHARACTERS) + 1
    print(f"Frequencies alone have perplexity {(counts / counts.sum())[test].log().mean().neg().exp():.2f}")
    calls = [{"src": row[:, None].numpy()} for row in test]
    compare(fp32.path, small.path, calls, "Perplexity", lambda x: perplexity(torch.tensor(np.hstack(x)), test))
    race_at_writing(fp32.path, small.path, test[:32, : CONTEXT // 2].tolist())


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("compress").setLevel(logging.INFO)
    main(*sys.argv[1:])

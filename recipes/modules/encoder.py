"""A post-norm encoder, written from scratch, learns which language some words are in. Then it is compressed.

python recipes/modules/encoder.py OUT [BUDGET]
"""

import logging
import math
import random
import sys
from pathlib import Path

import numpy as np
import torch
import wordfreq
from race import compare
from torch import nn

import compress

LANGUAGES = ["en", "de", "fr", "it", "fi", "pl"]
PAD, LONGEST = 0, 48


class PositionalEncoding(nn.Module):
    def __init__(self, d_model, max_len=5000):
        super().__init__()
        position = torch.arange(max_len).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
        pe = torch.zeros(1, max_len, d_model)
        pe[0, :, 0::2] = torch.sin(position * div_term)
        pe[0, :, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe)

    def forward(self, x):
        return x + self.pe[:, : x.size(1)]


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.num_heads, self.d_k = num_heads, d_model // num_heads
        self.w_q = nn.Linear(d_model, d_model)
        self.w_k = nn.Linear(d_model, d_model)
        self.w_v = nn.Linear(d_model, d_model)
        self.w_o = nn.Linear(d_model, d_model)

    def split_heads(self, x):
        return x.view(x.size(0), x.size(1), self.num_heads, self.d_k).transpose(1, 2)

    def forward(self, x, mask):
        q, k, v = self.split_heads(self.w_q(x)), self.split_heads(self.w_k(x)), self.split_heads(self.w_v(x))
        scores = q @ k.transpose(-2, -1) / math.sqrt(self.d_k)
        weights = scores.masked_fill(mask[:, None, None, :] == 0, -1e9).softmax(-1)
        return self.w_o((weights @ v).transpose(1, 2).reshape(x.shape))


class EncoderLayer(nn.Module):
    def __init__(self, d_model, num_heads, d_ff):
        super().__init__()
        self.attention = MultiHeadAttention(d_model, num_heads)
        self.feed_forward = nn.Sequential(nn.Linear(d_model, d_ff), nn.ReLU(), nn.Linear(d_ff, d_model))
        self.norm1, self.norm2 = nn.LayerNorm(d_model), nn.LayerNorm(d_model)

    def forward(self, x, mask):
        x = self.norm1(x + self.attention(x, mask))
        return self.norm2(x + self.feed_forward(x))


class Classifier(nn.Module):
    def __init__(self, vocab_size=256, d_model=128, num_heads=4, d_ff=512, num_layers=4):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, d_model)
        nn.init.normal_(self.embedding.weight, std=d_model**-0.5)
        self.positions = PositionalEncoding(d_model)
        self.layers = nn.ModuleList(EncoderLayer(d_model, num_heads, d_ff) for _ in range(num_layers))
        self.classifier = nn.Linear(d_model, len(LANGUAGES))

    def forward(self, tokens, mask):
        x = self.positions(self.embedding(tokens) * math.sqrt(self.embedding.embedding_dim))
        for layer in self.layers:
            x = layer(x, mask)
        return self.classifier((x * mask.unsqueeze(-1)).sum(1) / mask.sum(1, keepdim=True))


def make_data(rows):
    """Each row is the bytes of six common words of one language."""
    words = [wordfreq.top_n_list(language, 5000) for language in LANGUAGES]
    labels = torch.randint(len(LANGUAGES), (rows,))
    texts = [" ".join(random.choices(words[label], k=6)).encode()[:LONGEST] for label in labels]
    tokens = torch.tensor([list(text.ljust(LONGEST, bytes([PAD]))) for text in texts])
    return tokens, (tokens != PAD).long(), labels


def train(model, tokens, mask, labels, batch_size=32):
    optimizer = torch.optim.AdamW(model.parameters())
    batches = torch.arange(len(labels)).split(batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=len(batches))
    for batch in batches:
        loss = nn.functional.cross_entropy(model(tokens[batch], mask[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def main(out, budget="3m"):
    random.seed(0)
    torch.manual_seed(0)
    training, validation, (tokens, mask, labels) = make_data(10_000), make_data(2000), make_data(5000)
    model, example = Classifier(), (tokens[:2], mask[:2])
    train(model, *training)

    fp32 = compress.export(model, example_inputs=example, out=Path(out, "fp32"))
    small = compress.run(
        model, training, eval=validation, example_inputs=example, labels=LANGUAGES, budget=budget, out=Path(out, "run")
    )

    rows = [row[None, :length].numpy() for row, length in zip(tokens, mask.sum(1))]
    calls = [{"tokens": row, "mask": np.ones_like(row)} for row in rows]
    print(f"The commonest label alone has accuracy {100 * labels.bincount().max() / len(labels):.2f}")
    compare(fp32.path, small.path, calls, "Accuracy", lambda x: 100 * np.mean(np.vstack(x).argmax(1) == labels.numpy()))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("compress").setLevel(logging.INFO)
    main(*sys.argv[1:])

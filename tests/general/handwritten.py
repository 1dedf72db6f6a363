"""Transformers as people write them by hand."""

import math

import torch
from torch import nn
from torch.nn import functional

WORDS, WIDTH, HEADS = 50, 32, 4


class Sinusoids(nn.Module):
    def __init__(self, longest=5000):
        super().__init__()
        angles = torch.arange(longest)[:, None] * torch.exp(torch.arange(0, WIDTH, 2) * -math.log(1e4) / WIDTH)
        self.register_buffer("table", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        self.dropout = nn.Dropout(0.1)

    def forward(self, x):
        return self.dropout(x + self.table[: x.shape[1]])


def mean_of(x, real):
    return (x * real[..., None]).sum(1) / real.sum(1, keepdim=True)


class Stock(nn.Module):
    """On nn.TransformerEncoder, whose mask is true at the padding."""

    def __init__(self, pooling=mean_of, outputs=3, norm=False, batch_first=True, ending=lambda x: x, **options):
        super().__init__()
        self.words, self.positions = nn.Embedding(WORDS, WIDTH), Sinusoids()
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 48, batch_first=batch_first, **options)
        self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(WIDTH) if norm else None, False)
        self.head = nn.Linear(WIDTH, outputs) if outputs else nn.Identity()
        self.pooling, self.ending, self.turn = pooling, ending, (lambda x: x if batch_first else x.transpose(0, 1))

    def forward(self, tokens, is_padding):
        x = self.turn(self.positions(self.words(self.turn(tokens)) * math.sqrt(WIDTH)))
        x = self.turn(self.encoder(x, src_key_padding_mask=is_padding))
        return self.ending(self.head(self.pooling(x, is_padding == 0)))


class ByLengths(Stock):
    def forward(self, tokens, lengths):
        return super().forward(tokens, torch.arange(tokens.shape[1]) >= lengths[:, None])


class ByItsOwnMask(Stock):
    def forward(self, tokens):
        return super().forward(tokens, tokens == 1)


class AnnotatedNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x):
        return self.a * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6) + self.b


class ScratchLayer(nn.Module):
    def __init__(self, bias=None):
        super().__init__()
        self.v, self.k, self.q, self.o = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 48), nn.ReLU(inplace=True), nn.Linear(48, WIDTH))
        self.first, self.second, self.bias = AnnotatedNorm(), AnnotatedNorm(), bias

    def forward(self, x, mask):
        v, k, q = (layer(x).unflatten(-1, (HEADS, -1)).transpose(1, 2) for layer in (self.v, self.k, self.q))
        scores = q @ k.mT / WIDTH**0.5 + (self.bias(x.shape[1]) if self.bias else 0)
        x = self.first(x + self.o((scores.masked_fill(mask == 0, -1e9).softmax(-1) @ v).transpose(1, 2).flatten(2)))
        return self.second(x + self.mlp(x))


class Scratch(nn.Module):
    """With its own attention and norms. Its mask is one at the real tokens, and has an axis for the heads."""

    def __init__(self, bias=None):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Parameter(torch.randn(40, WIDTH))
        self.layers, self.norm = nn.ModuleList(ScratchLayer(bias) for _ in range(2)), nn.LayerNorm(WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, 20), nn.Tanh(), nn.Linear(20, 2), nn.LogSoftmax(-1))

    def forward(self, x, mask):
        x = self.norm(self.words(x) + self.places[: x.shape[1]])
        for layer in self.layers:
            x = layer(x, mask)
        return {"scores": self.head(x[:, 0])}


class StockWriter(Stock):
    """Its tokens come first, and it is handed its causal mask."""

    def __init__(self, **options):
        super().__init__(outputs=WORDS, batch_first=False, **options)

    def forward(self, src, src_mask):
        x = self.turn(self.positions(self.words(src.T) * math.sqrt(WIDTH)))
        return self.head(self.encoder(x, src_mask)).log_softmax(-1)


class Translator(nn.Module):
    """On nn.Transformer, with a vocabulary for each side and every mask handed to it."""

    def __init__(self, **options):
        super().__init__()
        self.source_words, self.target_words = nn.Embedding(WORDS + 9, WIDTH), nn.Embedding(WORDS, WIDTH)
        self.positions, self.generator = Sinusoids(60), nn.Linear(WIDTH, WORDS)
        self.transformer = nn.Transformer(WIDTH, HEADS, 2, 1, 48, **options)

    def forward(self, src, trg, tgt_mask, src_padding, tgt_padding, memory_padding):
        x, y = (
            self.positions(z * WIDTH**0.5).transpose(0, 1) for z in (self.source_words(src.T), self.target_words(trg.T))
        )
        return self.generator(self.transformer(x, y, None, tgt_mask, None, src_padding, tgt_padding, memory_padding))


START, END = 2, 3


def to_translate(rows, source_length, target_length, seed=0):
    (src, real), (trg, written) = padded(rows, source_length, seed), padded(rows, target_length - 1, seed + 1)
    trg = functional.pad(trg.clamp(min=4).where(written, 1), (1, 0), value=START)
    trg[torch.arange(rows), written.sum(1)] = END
    later = torch.ones(target_length, target_length, dtype=torch.bool).triu(1)
    masks = {"tgt_mask": later, "src_padding": ~real, "tgt_padding": trg == 1, "memory_padding": ~real}
    return {"src": src.T, "trg": trg.T} | masks


class Head(nn.Module):
    def __init__(self, turn):
        super().__init__()
        self.turn = turn
        self.key, self.query, self.value = (nn.Linear(WIDTH, WIDTH // HEADS, bias=False) for _ in range(3))

    def forward(self, x):
        k, q, v = self.key(x), self.query(x), self.value(x)
        return functional.scaled_dot_product_attention(self.turn(q), self.turn(k), v, is_causal=True)


def rotary(x):
    angles = torch.arange(x.shape[1])[:, None] / 1e4 ** (torch.arange(0, x.shape[2], 2) / x.shape[2])
    turned = torch.view_as_complex(x.unflatten(-1, (-1, 2))) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(turned).flatten(2)


class SmallGpt(nn.Module):
    """Pre-norm and gated, with a module for each head, and the word table for its output layer."""

    def __init__(self, turn=lambda x: x):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(30, WIDTH)
        self.heads, self.norms = (
            nn.ModuleList(Head(turn) for _ in range(HEADS)),
            nn.ModuleList(nn.RMSNorm(WIDTH, 1e-6) for _ in range(3)),
        )
        self.mix, self.up, self.down = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 80), nn.Linear(40, WIDTH)

    def forward(self, idx, targets=None):
        x = self.words(idx) + self.places(torch.arange(idx.shape[1]))
        normed = self.norms[0](x)
        x += self.mix(torch.cat([head(normed) for head in self.heads], -1))
        gate, active = self.up(self.norms[1](x)).chunk(2, -1)
        x = x + self.down(gate * functional.silu(active))
        return self.norms[2](x) @ self.words.weight.T, None


def padded(rows, length, seed=0):
    random = torch.Generator().manual_seed(seed)
    real = torch.arange(length) < torch.linspace(length, 1, rows).round()[:, None]
    return torch.randint(2, WORDS, (rows, length), generator=random).where(real, 1), real


def shaken(module):
    """New norms and biases are ones and zeros, and new layers are copies, which would hide a mix-up."""
    torch.manual_seed(0)
    for weight in module.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return module.eval()

"""A Keras encoder on MultiHeadAttention learns whether made-up reviews are for or against. Then it is compressed.

python recipes/modules/keras_encoder.py OUT [BUDGET]
"""

import logging
import os
import sys
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
from keras import layers, ops
from race import compare

import compress

VOCABULARY, MAXLEN = 1000, 48


class TokenAndPositionEmbedding(layers.Layer):
    def __init__(self, embed_dim):
        super().__init__()
        self.token_emb = layers.Embedding(VOCABULARY, embed_dim)
        self.pos_emb = layers.Embedding(MAXLEN, embed_dim)

    def call(self, x):
        return self.token_emb(x) + self.pos_emb(ops.arange(MAXLEN))

    def compute_mask(self, x, mask=None):
        return ops.not_equal(x, 0)


class TransformerBlock(layers.Layer):
    def __init__(self, embed_dim, num_heads, ff_dim):
        super().__init__()
        self.supports_masking = True
        self.att = layers.MultiHeadAttention(num_heads=num_heads, key_dim=embed_dim // num_heads)
        self.ffn = keras.Sequential([layers.Dense(ff_dim, activation="relu"), layers.Dense(embed_dim)])
        self.layernorm1 = layers.LayerNormalization(epsilon=1e-6)
        self.layernorm2 = layers.LayerNormalization(epsilon=1e-6)

    def call(self, x):
        x = self.layernorm1(x + self.att(x, x))
        return self.layernorm2(x + self.ffn(x))


def make_model(embed_dim=128, num_heads=4, ff_dim=512, num_layers=4):
    tokens = layers.Input((MAXLEN,), dtype="int32", name="tokens")
    x = TokenAndPositionEmbedding(embed_dim)(tokens)
    for _ in range(num_layers):
        x = TransformerBlock(embed_dim, num_heads, ff_dim)(x)
    x = layers.Dense(20, activation="relu")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(tokens, layers.Dense(2, activation="softmax")(x))


def make_data(rows, random):
    """Each word leans one way, most of them only a little. A review draws more of those that lean its way."""
    frequency, leaning = 1 / np.arange(20, 19 + VOCABULARY), np.random.default_rng(0).laplace(0, 0.25, VOCABULARY - 1)
    chances = [frequency * np.exp(side * leaning) for side in (-1, 1)]
    labels, lengths = random.integers(2, size=rows), random.integers(MAXLEN // 2, MAXLEN + 1, rows)
    tokens = np.array([1 + random.choice(VOCABULARY - 1, MAXLEN, p=chances[x] / chances[x].sum()) for x in labels])
    return (tokens * (np.arange(MAXLEN) < lengths[:, None])).astype("int32"), labels


def train(model, tokens, labels, batch_size=32):
    steps = len(labels) // batch_size
    rate = keras.optimizers.schedules.CosineDecay(0.0, steps - 30, warmup_target=5e-4, warmup_steps=30)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(tokens, labels, batch_size, verbose=2)


def main(out, budget="3m"):
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(1)
    training, validation, (tokens, labels) = (make_data(rows, random) for rows in (6000, 2000, 5000))
    model, example = make_model(), tokens[:2]
    train(model, *training)

    fp32 = compress.export(model, example_inputs=example, out=Path(out, "fp32"))
    small = compress.run(
        model,
        training,
        eval=validation,
        example_inputs=example,
        labels="against,for",
        budget=budget,
        out=Path(out, "run"),
    )

    print(f"The commonest label alone has accuracy {100 * np.bincount(labels).max() / len(labels):.2f}")
    calls = [{"tokens": row[None]} for row in tokens]
    compare(fp32.path, small.path, calls, "Accuracy", lambda x: 100 * np.mean(np.vstack(x).argmax(1) == labels))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("compress").setLevel(logging.INFO)
    main(*sys.argv[1:])

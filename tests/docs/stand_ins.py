"""A tiny stand-in for each model and file that the manual's commands name. A folder wins over a hub id of its name."""

import numpy as np
import onnx
import pandas as pd
import toys
import writers
from media import test_images
from PIL import Image

import compress
from compress.sources import Source


def classifier(folder):
    return toys.save(toys.random_model(num_hidden_layers=2, intermediate_size=512), folder)


def checkpoint(folder):
    Source(classifier(folder / "original")).checkpoint.save(folder / "checkpoint")
    return folder / "checkpoint"


def bundle(folder):
    return compress.export(classifier(folder / "original"), out=folder / "bundle").path


def for_task(task):
    return lambda folder: toys.save(toys.random_model(**toys.HEADS[task]), folder)


def writer(family):
    return lambda folder: writers.save(writers.random_model(family), folder)


def file(name, content):
    def write(folder):
        (folder / name).write_text(content, encoding="utf-8")
        return folder / name

    return write


def rows(name, seed):
    return file(name, pd.DataFrame(toys.rows(200, seed)).to_csv(index=False, sep="\t" if "tsv" in name else ","))


def image_classifier(folder):
    for part in test_images.random_model("vit"):
        part.save_pretrained(folder)
    return folder


def photos(folder):
    for seed in range(135):
        Image.fromarray(test_images.tinted(seed % 3, seed)).save(folder / f"{seed}.png")
    listed = "".join(f"{folder / f'{seed}.png'}\t{test_images.LABELS[seed % 3]}\n" for seed in range(135))
    return file("labels.tsv", "image\tlabel\n" + listed)(folder)


def graph(folder):
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[N, 64] x) => (float[N, 64] y) {y = MatMul(x, w)}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(64, dtype=np.float32), "w"))
    onnx.save(model, folder / "graph.onnx")
    return folder / "graph.onnx"


def calls(folder):
    for seed in range(8):
        np.savez(folder / f"{seed}.npz", x=np.random.default_rng(seed).random((3, 64), np.float32))
    return folder


FACTORY = "import torch\ndef build():\n    return torch.nn.Linear(64, 64), torch.ones(3, 64)\n"
STAND_INS = {
    **dict.fromkeys(("MODEL", "./my-model", "./original"), classifier),
    **{name: rows(name, seed) for seed, name in enumerate(("train.csv", "dev.csv", "test.csv", "dev.tsv"))},
    **{name: file(name, "\n".join(writers.sentences(8, 0))) for name in ("news.en", "news.de", "reviews.txt")},
    "out/bundle": bundle,
    "out/checkpoint": checkpoint,
    "ner/bundle": for_task("token-classification"),
    "qa/bundle": for_task("question-answering"),
    "nli/bundle": for_task("zero-shot-classification"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": for_task("embeddings"),
    "google-t5/t5-small": writer("t5"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": writer("llama"),
    "google/vit-base-patch16-224": image_classifier,
    "photos/labels.tsv": photos,
    "my_model.py": file("my_model.py", FACTORY),
    "voice.onnx": graph,
    "calls": calls,
}

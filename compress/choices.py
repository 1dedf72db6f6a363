"""Settings' named values. This file imports nothing heavy, so that `--help` is quick."""

from typing import Literal

Calibration = Literal["minmax", "percentile", "entropy"]
Emulated = Literal["cortex-a72", "cortex-a76", "haswell"]
Format = Literal["onnx", "torchscript", "optimum", "mobile", "web"]
Method = Literal["dynamic", "mixed", "static", "qat", "int4"]
Metric = Literal[
    "accuracy", "macro-f1", "micro-f1", "mcc", "entity-f1", "file-entity-f1", "answer-f1", "exact-match",
    "spearman", "pearson", "ndcg", "mrr", "map", "map-50", "recall-at-1",
    "perplexity", "bleu", "chrf", "rouge-l", "rouge-1", "rouge-2", "next-token-agreement", "wer", "cer", "closeness",
]  # fmt: skip
OutputKind = Literal["class", "labels", "value", "tags", "span", "vector", "tokens", "boxes", "letters", "tensors"]
Pattern = Literal["unstructured", "2:4"]
Precision = Literal["auto", "fp32", "bf16"]
Target = Literal["cpu", "arm64", "web", "cuda"]
Task = Literal[
    "text-classification", "multi-label-classification", "zero-shot-classification", "regression", "reranking",
    "token-classification", "question-answering", "embeddings", "fill-mask",
    "text-generation", "text2text-generation", "translation", "summarization",
    "image-classification", "image-embeddings", "object-detection", "image-to-text",
    "automatic-speech-recognition", "ctc-speech-recognition", "tensors",
]  # fmt: skip

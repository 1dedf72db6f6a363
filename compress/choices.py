"""Settings' named values. This file imports nothing heavy, so that `--help` is quick."""

from typing import Literal

Calibration = Literal["minmax", "percentile", "entropy"]
Format = Literal["onnx", "torchscript", "optimum"]
Method = Literal["dynamic", "static", "qat"]
Metric = Literal["accuracy", "macro-f1", "mcc"]
Pattern = Literal["unstructured", "2:4"]
Precision = Literal["auto", "fp32", "bf16"]
Target = Literal["cpu", "cuda"]
Task = Literal["text-classification"]

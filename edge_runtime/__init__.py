"""Run a bundle written by compress: text in, answer out."""

import os

# ONNX Runtime's official builds send telemetry unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from edge_runtime.bundle import load
from edge_runtime.classification import Answer, TextClassifier
from edge_runtime.generation import Generated, Generator
from edge_runtime.manifest import BundleError
from edge_runtime.model import Predictor

__all__ = ["Answer", "BundleError", "Generated", "Generator", "Predictor", "TextClassifier", "load"]

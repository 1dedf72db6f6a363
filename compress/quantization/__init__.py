"""Quantization, as a rewrite of the ONNX graph."""

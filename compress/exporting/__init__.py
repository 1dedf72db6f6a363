"""Writing models out: ONNX graphs, bundles, TorchScript and Optimum's layout."""

"""The forms that a model takes beyond a bundle: TorchScript, Optimum's layout, a phone file and a static site."""

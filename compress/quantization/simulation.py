"""A PyTorch model that computes what its statically quantized graph will, and can still be trained."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model.building import copy
from compress.model.transformer import Transformer
from compress.quantization.guarded import Plan
from compress.quantization.rewriting import SMALLEST_TABLE_ROWS
from compress.quantization.rounding import column_steps, rounded
from compress.quantization.schemes import FixedRange, Scheme


class SimulatedLinear(nn.Linear):
    """Rounds its input and weights on the way forward, and lets gradients pass straight through."""

    factors: Tensor

    def __init__(self, linear: nn.Linear, scheme: Scheme) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        assert isinstance(scheme.activation, FixedRange)
        self.weight, self.bias, self.range = linear.weight, linear.bias, scheme.activation
        factors = torch.ones(self.in_features) if scheme.factors is None else torch.from_numpy(scheme.factors)
        self.register_buffer("factors", factors, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x * self.factors, self.range.step, self.range.zero, 0, 255)
        weight = self.weight / self.factors
        with torch.no_grad():
            step = torch.from_numpy(column_steps(weight.cpu().numpy().T))[:, None].to(weight.device)
            rounding = (weight / step).round() * step - weight
        return functional.linear(x, weight + rounding, self.bias)


def simulate(original: Transformer, plan: Plan) -> Transformer:
    """`original` must be the model whose graph the plan was made for, with no word projection left in it."""
    model = copy(original)
    for choice in plan.choices[plan.in_float :]:
        for name in (weight.removesuffix(".weight") for weight in choice.site.weights):
            layer = model.get_submodule(name)
            if isinstance(layer, nn.Linear) and isinstance(choice.scheme, Scheme):
                model.set_submodule(name, SimulatedLinear(layer, choice.scheme))
    words = model.embeddings.words
    if plan.tables and not model.architecture.has_features and words.num_embeddings >= SMALLEST_TABLE_ROWS:
        words.weight = nn.Parameter(torch.from_numpy(rounded(words.weight.numpy(), axis=1)), requires_grad=False)
    return model

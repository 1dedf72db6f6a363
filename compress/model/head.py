"""One head for every task: pick or pool the tokens, then up to two layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model import kernels
from compress.model.architecture import Architecture, Pooling
from compress.model.positions import MASKED


class Head(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        hidden, inner, outputs = architecture.hidden, architecture.pooler_size, architecture.outputs
        self.pooling, self.unit_length = architecture.pooling, architecture.unit_length
        # A zero-shot classifier scores the direction of a vector.
        self.scales_first = architecture.unit_length and architecture.kind == "class"
        self.activation = architecture.pooler_activation
        self.pooler = nn.Linear(hidden, inner) if inner else None
        self.norm = nn.LayerNorm(inner, architecture.norm_epsilon) if architecture.pooler_norm else None
        self.output = nn.Linear(inner or hidden, outputs) if outputs else None

    @property
    def reader(self) -> nn.Linear | None:
        """The layer that reads the hidden state."""
        return self.output if self.pooler is None else self.pooler

    def forward(self, x: Tensor, mask: Tensor, focus: Tensor | None) -> Tensor:
        x = pool(x, mask, focus, self.pooling)
        if self.pooler is not None:
            x = kernels.activate(x, self.pooler, self.activation)
        x = functional.normalize(x, dim=-1) if self.scales_first else x
        for layer in (self.norm, self.output):
            x = x if layer is None else layer(x)
        x = functional.normalize(x, dim=-1) if self.unit_length and not self.scales_first else x
        return x if self.pooling == "none" else x[:, 0]


def pool(x: Tensor, mask: Tensor, focus: Tensor | None, pooling: Pooling) -> Tensor:
    """(batch, length, hidden) to (batch, 1, hidden). The last layer has already picked the `first` token."""
    if pooling in ("first", "none"):
        return x
    if pooling == "max":
        return (x + (1 - mask[:, :, None].to(x.dtype)) * MASKED).amax(1, keepdim=True)
    if pooling in ("focus", "last"):
        at = focus if pooling == "focus" and focus is not None else mask.sum(1, keepdim=True) - 1
        return x.gather(1, at[:, :, None].expand(-1, -1, x.shape[2]))
    weights = mask[:, None].to(x.dtype)
    if pooling == "weighted_mean":
        weights = weights * torch.arange(1, mask.shape[1] + 1, device=mask.device)
    total = weights.sum(2, keepdim=True)
    return (weights / (total.sqrt() if pooling == "root_mean" else total)) @ x

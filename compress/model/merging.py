"""Merging an image's most alike tokens, so that later layers have fewer to compute (Bolya et al., Token Merging)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.model.architecture import Architecture
from compress.model.blocks import Context, State


class Merger(nn.Module):
    """Pours the odd tokens that are most like some even one into it. The first token is left as it is.

    Attention counts a token as often as the patches that it holds, so its bias is the logarithm of their number.
    """

    def __init__(self, architecture: Architecture, kept: int) -> None:
        super().__init__()
        self.key, self.kept = nn.Linear(architecture.hidden, architecture.head_size), kept

    def forward(self, state: State, context: Context) -> tuple[State, Context]:
        keys = functional.normalize(self.key(state.normed), dim=-1)
        length, evens = keys.shape[1], (keys.shape[1] + 1) // 2
        likeness, partner = (keys[:, 1::2] @ keys[:, 2::2].transpose(1, 2)).max(-1)
        leaving, staying = likeness.topk(length // 2).indices.split([length - self.kept, self.kept - evens], 1)
        sizes = torch.ones_like(state.residual[:, :, 0]) if context.padding is None else context.padding[:, 0, 0].exp()
        # (batch, evens, leaving): how many patches each even token takes from each that leaves.
        poured = torch.arange(evens, device=sizes.device)[:, None] == 1 + partner.gather(1, leaving)[:, None]
        poured = poured * sizes[:, 1::2].gather(1, leaving)[:, None]
        totals = sizes[:, ::2] + poured.sum(2)

        def merged(x: Tensor) -> Tensor:
            sums = _tokens(x, 2 * torch.arange(evens, device=x.device)[None]) * sizes[:, ::2, None]
            means = (sums + poured @ _tokens(x, 2 * leaving + 1)) / totals[:, :, None]
            return torch.cat([means, _tokens(x, 2 * staying + 1)], 1)

        bias = torch.cat([totals, sizes[:, 1::2].gather(1, staying)], 1).log()[:, None, None]
        return State(merged(state.normed), merged(state.residual)), context._replace(padding=bias)


def _tokens(x: Tensor, places: Tensor) -> Tensor:
    """x: (batch, length, hidden). places: (batch or 1, few). Unlike `gather`, this copies whole rows."""
    rows = torch.arange(x.shape[0], device=x.device)[:, None]
    return functional.embedding(places + rows * x.shape[1], x.flatten(0, 1))

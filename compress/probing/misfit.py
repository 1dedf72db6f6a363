"""How a module fails to be our Transformer."""

from enum import IntEnum

from torch import Tensor

# Parts are told apart at this error, relative to their size. The proof that ends an import is stricter.
RECOGNISED = 1e-2


class Reached(IntEnum):
    """Of several guesses at how a module is called, the one that got furthest has the truest complaint."""

    CALL = 0
    LAYERS = 1
    ATTENTION = 2
    HEAD = 3
    PADDING = 4


class Misfit(Exception):
    def __init__(self, reached: Reached, reason: str) -> None:
        super().__init__(reason)
        self.reached = reached


def error_of(found: Tensor, expected: Tensor) -> float:
    """Both are (tokens, size). What all the tokens share is left out of the scale, since a bias would hide the rest."""
    scale = (expected - expected.mean(0)).norm() + 1e-3 * expected.norm() + 1e-12
    return ((found - expected).norm() / scale).nan_to_num(nan=1e9).item()

"""What takes the place of the word table in a model of images or of sound. Each returns (batch, tokens, width)."""

from torch import Tensor, nn
from torch.nn import functional

from compress.model.architecture import Architecture, Patching

HALF_OF_A_BYTE = 127.5


class Patches(nn.Embedding):
    """A table with a row for each value in a patch. The leading tokens are zero here, and are in the positions."""

    def __init__(self, patching: Patching, width: int) -> None:
        super().__init__(3 * patching.patch**2, width)
        self.patching = patching

    def forward(self, pixels: Tensor) -> Tensor:
        """pixels: (batch, height, width, 3), as bytes."""
        side, x = self.patching.patch, pixels.to(self.weight.dtype) / HALF_OF_A_BYTE - 1
        rows, columns = self.patching.height // side, self.patching.width // side
        patches = x[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, 3 * side).transpose(2, 3)
        tokens = patches.reshape(-1, rows * columns, self.num_embeddings) @ self.weight
        return functional.pad(tokens, (0, 0, self.patching.leading, 0))


class Frames(nn.Module):
    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(bands, width, 3, padding=1)
        self.second = nn.Conv1d(width, width, 3, stride=2, padding=1)

    def forward(self, levels: Tensor) -> Tensor:
        """levels: (batch, bands, 2 * tokens)."""
        return functional.gelu(self.second(functional.gelu(self.first(levels)))).transpose(1, 2)


def new_frontend(architecture: Architecture) -> nn.Module:
    if architecture.patching is not None:
        return Patches(architecture.patching, architecture.word_size)
    if architecture.bands is not None:
        return Frames(architecture.bands, architecture.word_size)
    return nn.Embedding(architecture.vocabulary, architecture.word_size)

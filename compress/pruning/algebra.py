"""The linear algebra that pruning rests on."""

import torch
from torch import Tensor

from compress.hardware import training_dtype


class Moments:
    """The running mean and covariance of a stream of vectors."""

    def __init__(self, fast: bool = False) -> None:
        self.count = 0.0
        self._fast = fast

    def add(self, x: Tensor, weights: Tensor | None = None) -> None:
        """x: (vectors, size). weights: (vectors,), how many times each counts."""
        x = x.detach().float()
        weights = torch.ones(len(x), device=x.device) if weights is None else weights
        if self.count == 0:
            # Sums taken around a rough mean stay accurate in low precision.
            self._origin = weights @ x / weights.sum()
            self._sum, self._products = torch.zeros_like(self._origin), x.new_zeros(x.shape[1], x.shape[1])
        x = x - self._origin
        self.count += weights.sum().item()
        self._sum += weights @ x
        x = (x * weights.sqrt()[:, None]).to(training_dtype("auto", x.device) if self._fast else torch.float32)
        products = x.T @ x
        self._products += products
        if x.dtype != torch.float32:
            # Rounded to bfloat16, a covariance may not be positive. A second pass recovers what rounding lost.
            self._products += torch.addmm(products, x.T, x, beta=-1)

    @property
    def mean(self) -> Tensor:
        return self._origin + self._sum / self.count

    @property
    def covariance(self) -> Tensor:
        offset = self._sum / self.count
        return self._products / self.count - torch.outer(offset, offset)

    @property
    def second(self) -> Tensor:
        """The second moments, which are not centred."""
        return self.covariance + torch.outer(self.mean, self.mean)


def damped(matrix: Tensor, damping: float) -> Tensor:
    """Add a share of the mean diagonal to the diagonal, so that directions seen too rarely are not trusted."""
    ridge = (damping * matrix.diagonal().mean()).clamp_min(1e-12)
    return matrix + ridge * torch.eye(len(matrix), device=matrix.device)


def damped_inputs(covariance: Tensor, damping: float) -> Tensor:
    """Damp each unit by its own variance too, since a shared ridge is nothing to a few huge units."""
    variances = covariance.diagonal()
    return covariance + torch.diag(damping * (variances.median() + variances / 2) + 1e-6 * variances.mean() + 1e-12)


def square_root(matrix: Tensor) -> Tensor:
    """The symmetric square root of a symmetric matrix's positive part."""
    values, vectors = torch.linalg.eigh(matrix)
    return (vectors * values.clamp_min(0).sqrt()) @ vectors.T


def leading_directions(matrix: Tensor, count: int) -> Tensor:
    """Return the eigenvectors of the largest eigenvalues, as columns."""
    return torch.linalg.eigh(matrix).eigenvectors.flip(1)[:, :count]


def regress(x: Tensor, y: Tensor, prior: Tensor, damping: float) -> tuple[Tensor, Tensor]:
    """Return the weight and bias that best map x to y, the weight pulled towards `prior`.

    x: (rows, in). y: (rows, out). prior: (out, in).
    """
    x_mean, y_mean = x.mean(0), y.mean(0)
    x = x - x_mean
    gram = x.T @ x
    # The median, because a few outlier channels would make the mean far too large.
    ridge = max(damping * gram.diagonal().median().item(), 1e-5 * gram.diagonal().max().item(), 1e-6 * len(x))
    weight = prior + torch.linalg.solve(gram + ridge * torch.eye(len(gram)), x.T @ y - gram @ prior.T).T
    return weight, y_mean - weight @ x_mean

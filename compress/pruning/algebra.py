"""The linear algebra that pruning rests on."""

from copy import copy

import torch
from torch import Tensor

from compress.hardware import training_dtype

# One run of rows in every few is held out to choose among these. Runs, since neighbouring tokens are alike.
DAMPINGS = (0.03, 0.2, 1, 5)
HELD_OUT_EVERY, HELD_OUT_RUN = 5, 48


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

    def through(self, weight: Tensor, bias: Tensor | float = 0) -> Moments:
        """Return the moments of what this layer makes of the vectors."""
        mapped = copy(self)
        mapped._origin, mapped._sum = weight @ self._origin + bias, weight @ self._sum
        mapped._products = weight @ self._products @ weight.T
        return mapped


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


def correction(x: Tensor, errors: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight and bias that best map x to these errors, damped as far as held-out rows ask for.

    x: (rows, in). errors: (rows, out). weights: (rows,). Where the errors are mostly noise, the weight is zero.
    """
    x_mean, error_mean = (weights @ rows / weights.sum() for rows in (x, errors))
    weight = errors.new_zeros(errors.shape[1], x.shape[1])
    is_held = torch.arange(len(x)) // min(HELD_OUT_RUN, max(len(x) // 50, 1)) % HELD_OUT_EVERY == 1

    def moments(rows: Tensor) -> tuple[Tensor, Tensor]:
        root = weights[rows, None].sqrt()
        centred = (x[rows] - x_mean) * root
        return centred.T @ centred, centred.T @ ((errors[rows] - error_mean) * root)

    def gain(damping: float) -> float:
        fitted = torch.linalg.solve(damped_inputs(gram, damping), cross)
        return (fitted * (2 * held_cross - held_gram @ fitted)).sum().item()

    if x.shape[1]:
        (gram, cross), (held_gram, held_cross) = moments(~is_held), moments(is_held)
        best_gain, damping = max((gain(damping), damping) for damping in DAMPINGS)
        if best_gain > 0:
            weight = torch.linalg.solve(damped_inputs(gram + held_gram, damping), cross + held_cross).T
    return weight, error_mean - weight @ x_mean

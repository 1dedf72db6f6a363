"""Narrowing the hidden state, which shrinks every matrix and the word table at once.

The stream is rotated onto the directions that both vary and matter to the logits, and each layer is then
refitted in turn to what the wide model computed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.errors import InputError
from compress.model.architecture import Architecture
from compress.model.building import build, set_weights
from compress.model.recording import Batch, real_tokens
from compress.model.transformer import Transformer
from compress.pruning.algebra import damped, leading_directions, regress, square_root
from compress.pruning.refitting import Abreast
from compress.pruning.statistics import Statistics

# One channel in this many is an outlier that keeps its own axis.
OUTLIER_SHARE = 24
READER_DAMPING = 0.01
WRITER_DAMPING = 0.3


def can_narrow(sizes: Architecture) -> bool:
    return not sizes.is_causal


def check_width(sizes: Architecture, width: int | None) -> None:
    if (width or 0) > sizes.hidden:
        raise InputError(f"A hidden width of {width} is more than the model's {sizes.hidden}.")
    if not can_narrow(sizes) and (width or sizes.hidden) < sizes.hidden:
        raise InputError("A model that writes keeps its hidden width. Prune its heads, neurons or layers instead.")


def choose_basis(model: Transformer, statistics: Sequence[Statistics], width: int) -> Tensor:
    """Return orthonormal directions, (hidden, width).

    A norm's gains act on each channel, which a rotation only preserves where they are equal.
    So the channels whose gains are most unusual are left unrotated.
    """
    unusual = torch.zeros(model.architecture.hidden)
    norms = [model.embeddings.norm, *(block.norm for block in model.blocks)]
    for norm, entry in list(zip(norms, statistics))[model.embeddings.widen is not None :]:
        gains = getattr(norm, "weight", torch.ones_like(unusual))
        power = entry.state.covariance.diagonal() + entry.state.mean.square()
        unusual += (gains / gains.median() - 1).square() * (power / power.median()).clamp_min(1)
    outliers, rest = unusual.argsort(descending=True).tensor_split([width // OUTLIER_SHARE])
    worth = torch.zeros(len(rest), len(rest))
    for entry in statistics:
        product = damped(entry.after_norm.matrix[rest][:, rest], 0.1) @ entry.state.covariance[rest][:, rest]
        # The square root stops one block's dominant directions from crowding out the others'.
        worth += square_root((product + product.T) / product.trace().clamp_min(1e-30))
    count = width - len(outliers)
    # Mixing the directions at random evens out the channels' ranges, which suits norms, Adam and INT8.
    mixing = torch.linalg.qr(torch.randn(count, count, generator=torch.Generator().manual_seed(0))).Q
    basis = torch.zeros(len(unusual), width)
    basis[outliers, torch.arange(len(outliers))] = 1
    basis[rest, len(outliers) :] = leading_directions(worth, count) @ mixing
    return basis


@torch.no_grad()
def narrow(wide: Transformer, basis: Tensor, batches: Sequence[Batch]) -> Transformer:
    wide = _with_a_reader(wide)
    model = _rotated(wide, basis)
    if model.embeddings.widen is None:
        inputs = [(batch, (batch["input_ids"], batch.get("token_type_ids"))) for batch in batches]
        sums = torch.cat([real_tokens(model.embeddings.summed(*ids), batch) for batch, ids in inputs])
        wanted = torch.cat([real_tokens(wide.embeddings(*ids).normed, batch) for batch, ids in inputs])
        _refit_norm(model.embeddings.norm, sums, wanted @ basis)
    both = Abreast(model, wide, batches, basis)
    for block, wide_block in zip(model.blocks, wide.blocks):
        _refit_readers(block.readers, wide_block.readers, both.normed(both.ours), both.normed(both.theirs), basis)
        summed = both.refit_output(block, wide_block, _fit_writer)
        _refit_norm(block.norm, both.tokens(summed), both.normed(both.theirs) @ basis)
        both.close(block, summed)
    assert model.head.reader is not None and wide.head.reader is not None
    _refit_readers([model.head.reader], [wide.head.reader], both.normed(both.ours), both.normed(both.theirs), basis)
    return model


def _with_a_reader(model: Transformer) -> Transformer:
    """A head that only pools gets a layer, which will lead from the narrow state back into the original's space."""
    if model.head.reader is not None:
        return model
    hidden = model.architecture.hidden
    weights = model.state_dict() | {"head.output.weight": torch.eye(hidden), "head.output.bias": torch.zeros(hidden)}
    return build(model.architecture.model_copy(update={"outputs": hidden}), weights)


def _rotated(wide: Transformer, basis: Tensor) -> Transformer:
    """Return a narrow model of the right shapes. Its norms and readers are only a start, for refitting."""
    weights, names = wide.state_dict(), {module: name for name, module in wide.named_modules()}
    embeddings, blocks = wide.embeddings, wide.blocks
    norms = [names[block.norm] for block in blocks]
    writers = [names[block.output] for block in blocks]
    readers = [names[reader] for reader in (wide.head.reader, *(r for block in blocks for r in block.readers))]
    if embeddings.widen is None:
        weights.setdefault("embeddings.project.weight", torch.eye(len(basis)))
        norms, writers = [*norms, "embeddings.norm"], [*writers, "embeddings.project"]
        readers += ["embeddings.positions", "embeddings.segments"]
    else:
        writers.append("embeddings.widen")
    for name, weight in weights.items():
        owner = name.rpartition(".")[0]
        if owner in norms:
            weights[name] = weight[: basis.shape[1]].clone()
        elif owner in writers:
            weights[name] = basis.T @ weight
        elif owner in readers and weight.ndim == 2:
            weights[name] = weight @ basis
    return build(wide.architecture.model_copy(update={"hidden": basis.shape[1]}), weights)


def _fit_writer(x: Tensor, errors: Tensor) -> tuple[Tensor, Tensor]:
    weight = errors.new_zeros(errors.shape[1], x.shape[1])
    return regress(x, errors, weight, WRITER_DAMPING) if x.shape[1] else (weight, errors.mean(0))


def _refit_readers(
    readers: Sequence[nn.Linear], wide_readers: Sequence[nn.Linear], x: Tensor, wide_x: Tensor, basis: Tensor
) -> None:
    widen, offset = regress(x, wide_x, basis, READER_DAMPING)
    for reader, wide_reader in zip(readers, wide_readers):
        set_weights(reader, wide_reader.weight @ widen, wide_reader.bias + wide_reader.weight @ offset)


def _refit_norm(norm: nn.Module, sums: Tensor, wanted: Tensor) -> None:
    """Fit each channel's gain and bias."""
    if isinstance(norm, nn.LayerNorm):
        x = functional.layer_norm(sums, norm.normalized_shape, eps=norm.eps)
        norm.weight.copy_(_gains(x - x.mean(0), wanted))
        norm.bias.copy_(wanted.mean(0) - norm.weight * x.mean(0))
    elif isinstance(norm, nn.RMSNorm):
        norm.weight.copy_(_gains(functional.rms_norm(sums, norm.normalized_shape, eps=norm.eps), wanted))


def _gains(x: Tensor, wanted: Tensor) -> Tensor:
    return (x * wanted).sum(0) / x.square().sum(0).clamp_min(1e-12)

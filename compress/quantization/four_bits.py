"""Four-bit weights by GPTQ. The matrices that suffer most from them are left to eight bits."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compress.errors import missing_extra
from compress.model.building import block_matrices, copy
from compress.model.recording import Batch, counted_tokens, inputs_of, real_tokens, recording, source_readers
from compress.model.transformer import Transformer
from compress.progress import libraries_silenced
from compress.pruning.algebra import Moments
from compress.pruning.statistics import probe, tracking_gradients
from compress.pruning.walking import walk
from compress.quantization.blockwise import Blocks, block_size, in_blocks

CALIBRATION_TOKENS = 32_000
# The share of the batches that measures each matrix's damage, and plays no part in rounding it.
MEASURING_SHARE = 8
# A matrix gets eight bits if, weight for weight, it does this many times the mean damage,
UNUSUAL_DAMAGE = 1.25
# as long as no more than this share of the weights do.
EIGHT_BIT_SHARE = 0.15
_QUANTIZER = {"dtype": "int", "bits": 4, "sym": False, "perchannel": True, "mse": False}
_QUANTIZER |= {"use_double_quant": False, "double_quant_sym": False}


def load_gptq() -> Any:
    # neural-compressor fails if transformers is imported after it.
    import_module("transformers")
    try:
        with libraries_silenced():
            from neural_compressor.torch.algorithms.weight_only.gptq import GPTQ
    except ModuleNotFoundError as error:
        raise missing_extra("int4", "--method int4") from error
    return GPTQ


def round_to_four_bits(original: Transformer, batches: Sequence[Batch]) -> dict[str, Blocks]:
    """Return the rounded matrices by their weights' names."""
    held = len(batches) // MEASURING_SHARE or 1
    model = copy(original)
    names = {layer: name for name, layer in block_matrices(model).items()}
    rounded = {names[layer]: _round(layer, inputs) for layer, inputs in walk(model, batches[held:] or batches)}
    damage = _damage(original, model, batches[:held])
    sizes = {name: layer.weight.numel() for layer, name in names.items()}
    room, usual = EIGHT_BIT_SHARE * sum(sizes.values()), sum(damage.values()) / max(sum(sizes.values()), 1)
    for name in sorted(damage, key=lambda name: -damage[name] / sizes[name]):
        if sizes[name] <= room and damage[name] / sizes[name] > UNUSUAL_DAMAGE * usual:
            room -= sizes[name]
            del rounded[name]
    return {f"{name}.weight": blocks for name, blocks in rounded.items()}


def _round(layer: nn.Linear, inputs: Moments) -> Blocks:
    """The layer gets the rounded weights, so that those after it make up for them."""
    size, rounder = block_size(layer.in_features), load_gptq()(layer, layer.weight)
    rounder.H = inputs.second
    rounder.quantizer.configure(_QUANTIZER)
    # This order goes by importance and still keeps each block's channels together, but it needs whole blocks.
    order = {"hybrid_order": layer.in_features % size == 0}
    with libraries_silenced():
        scales, _, zeros, weight = rounder.fasterquant(layer.weight.clone(), blocksize=size, groupsize=size, **order)
    layer.weight.copy_(weight)
    integers = np.rint(in_blocks(weight.numpy()) / scales.numpy()[:, :, None]) + zeros.numpy()[:, :, None]
    return Blocks(integers.astype(np.uint8), scales.numpy(), 4, layer.in_features, zeros.numpy().astype(np.uint8))


def _damage(original: Transformer, rounded: Transformer, batches: Sequence[Batch]) -> dict[str, float]:
    """Return how far each matrix's rounding alone moves the outputs, squared, to first order."""
    layers, of_source, generator = block_matrices(original), source_readers(original), torch.Generator().manual_seed(0)
    damage = dict.fromkeys(layers, 0.0)
    for batch in batches:
        with recording(layers.values()) as calls, tracking_gradients(original):
            probed = probe(original.architecture.kind, original(**inputs_of(batch)), counted_tokens(batch), generator)
            gradients = torch.autograd.grad(probed, [calls[x].output for x in layers.values()], materialize_grads=True)
        for (name, layer), gradient in zip(layers.items(), gradients):
            error: Tensor = rounded.get_parameter(f"{name}.weight") - layer.weight
            moved = real_tokens(calls[layer].input.detach() @ error.T * gradient, batch, layer in of_source)
            damage[name] += moved.sum(1).square().sum().item()
    return damage

"""The check that ends every import: our model and the source give the same outputs, on a padded batch too."""

from typing import Any

import torch
from torch import Tensor

from compress.errors import InputError, first_line
from compress.importers.family import Weights, with_biases
from compress.model.architecture import Architecture
from compress.model.building import build, tied_tables
from compress.model.recording import Batch, example_batch
from compress.model.transformer import Transformer

TOLERANCE = 1e-3


def proved(architecture: Architecture, weights: Weights, theirs: Any, name: str, image: dict[str, Any]) -> Transformer:
    try:
        model = build(architecture, weights := with_biases(weights, architecture.norm == "layer"))
    except RuntimeError as error:
        raise InputError(f"{name} uses a feature that the importer lacks: {first_line(error)}.") from error
    model = build(architecture, weights | {table: weights[first] for table, first in tied_tables(model).items()})
    prove_equal(model, theirs, name, image)
    return model


@torch.no_grad()
def prove_equal(ours: Transformer, theirs: Any, name: str, image: dict[str, Any]) -> None:
    sizes = ours.architecture
    batch, inputs = _pixels(sizes, image) if sizes.patching else _tokens(sizes, theirs.config, image)
    mask = batch["attention_mask"]
    focus = torch.ones(len(mask), 1, dtype=torch.long) if sizes.pooling == "focus" else None
    expected, found = _as_ours(theirs(**inputs, return_dict=True), ours, mask), ours(**batch, focus=focus)
    if sizes.pooling == "none":
        expected, found = expected[mask.bool()], found[mask.bool()]
    if not expected.isfinite().all():
        raise InputError(f"{name} gives NaN or infinite outputs. Its weights are damaged, or its training diverged.")
    gap = (found - expected).abs().max().item()
    if not gap <= TOLERANCE * max(expected.std().item(), 1):
        raise InputError(
            f"{name} uses a feature that the importer lacks: the imported model's logits differ from it by {gap:.2g}."
        )


def _pixels(sizes: Architecture, image: dict[str, Any], rows: int = 2) -> tuple[Batch, Batch]:
    batch, black, white = example_batch(sizes, rows, 0), torch.tensor(image["black"]), torch.tensor(image["white"])
    pixels = batch["input_ids"].random_(generator=torch.Generator().manual_seed(0))
    return batch, {"pixel_values": black.lerp(white, pixels / 255).permute(0, 3, 1, 2)}


def _tokens(sizes: Architecture, config: Any, image: dict[str, Any]) -> tuple[Batch, Batch]:
    """Return our inputs and theirs."""
    generator = torch.Generator().manual_seed(0)
    # Long enough to reach past a local window, or the distances that have exact buckets.
    exact = sizes.relative.buckets // 4 if sizes.relative else 0
    length = min(24 + max(exact, *(layer.reach or 0 for layer in sizes.layers)), sizes.positions)
    ids = torch.randint(sizes.vocabulary, (3, length), generator=generator)
    padding_id = getattr(config, "pad_token_id", None) or 0
    mask = (torch.arange(length) < torch.tensor([[length], [length // 2], [2]])).long()
    batch = {
        "input_ids": ids.masked_fill(ids == padding_id, (padding_id + 1) % sizes.vocabulary),
        "attention_mask": mask,
    }
    if sizes.segments:
        batch["token_type_ids"] = torch.randint(sizes.segments, (3, length), generator=generator)
    if sizes.encoder is None:
        return batch, batch
    source, inputs = batch, batch | {"decoder_input_ids": ids.flip(0)}
    if sizes.encoder.patching:
        source, inputs = _pixels(sizes.encoder, image, len(ids))
        inputs["decoder_input_ids"] = ids.flip(0)
    elif sizes.encoder.has_features:
        source = example_batch(sizes.encoder, len(ids), 0)
        inputs = {"input_features": source["input_ids"].normal_(generator=generator), "decoder_input_ids": ids.flip(0)}
    read = dict(zip(("source_ids", "source_mask"), source.values()))
    return read | {"input_ids": ids.flip(0), "attention_mask": mask.flip(0)}, inputs


def _as_ours(outputs: Any, ours: Transformer, mask: Tensor) -> Tensor:
    if ours.architecture.kind == "vector":
        return ours.head(ours.blocks[-2].needed(outputs.last_hidden_state), mask, None)
    if ours.architecture.kind == "span":
        return torch.stack([outputs.start_logits, outputs.end_logits], -1)
    return outputs.logits[:, 1] if ours.architecture.pooling == "focus" else outputs.logits

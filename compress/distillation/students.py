"""Students other than the pruned teacher: the teacher cut to a shape, or another pretrained model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from compress.distillation.augmentation import frame_ids
from compress.distillation.lessons import Lesson
from compress.errors import InputError
from compress.model.blocks import Attention
from compress.model.building import build, copy, rebuild
from compress.model.checkpoint import Checkpoint
from compress.model.recording import Batch, as_batch
from compress.model.transformer import Transformer
from compress.pruning.heads import can_shrink_heads, shrink_heads
from compress.pruning.statistics import measure
from compress.pruning.tokens import merged_like
from compress.pruning.units import keep_units, rank
from compress.pruning.width import check_width, choose_basis, narrow
from compress.settings import Shape
from compress.sources import Source
from compress.tasks.interface import Interface
from edge_runtime.text import Text, TextEncoder, pad


def open_student(source: Source, teacher: Checkpoint, texts: Sequence[Text], seed: int) -> Checkpoint:
    interface, sizes = teacher.interface, teacher.model.architecture
    if source.kind == "transformers":
        from compress.importers.pretrained import load_with_new_head

        student = load_with_new_head(source.location, interface, seed)
    else:
        student = source.checkpoint
    if (student.interface.labels, student.model.architecture.kind) != (interface.labels, sizes.kind):
        raise InputError(f"The student {source.name} has another task or other labels than the teacher.")
    if interface.reads_files and _frontend(student.model) != _frontend(teacher.model):
        raise InputError(f"The student {source.name} must take images or sound of the teacher's shape.")
    max_length = min(student.interface.max_length, interface.max_length)
    own = replace(interface, tokenizer_json=student.interface.tokenizer_json, max_length=max_length)
    shares_ids = sizes.pooling in ("none", "focus") or "forward" in interface.settings
    if shares_ids and not reads_alike(interface, own, texts):
        raise InputError(
            f"For {interface.task}, the student {source.name} must have the teacher's tokenizer and length."
        )
    if bool(student.model.architecture.encoder) != bool(sizes.encoder):
        raise InputError(f"Of the student {source.name} and the teacher, only one has an encoder.")
    model = student.model
    if sizes.kind == "vector" and source.kind == "transformers":
        model = _into_the_same_space(model, teacher.model, interface.settings["dimensions"])
    elif student.interface.settings.get("dimensions") != interface.settings.get("dimensions"):
        raise InputError(f"The student {source.name} gives vectors of another size than the teacher's.")
    return Checkpoint(model, own)


def _frontend(model: Transformer) -> tuple[object, ...]:
    sizes = model.stacks[0].architecture
    return sizes.patching, sizes.bands, sizes.positions


def _into_the_same_space(student: Transformer, teacher: Transformer, dimensions: int) -> Transformer:
    """Give an embedding student a last layer of the teacher's size."""
    weight = torch.eye(dimensions, student.architecture.hidden)
    weights = student.state_dict() | {"head.output.weight": weight, "head.output.bias": torch.zeros(dimensions)}
    changes = {"outputs": dimensions, "unit_length": teacher.architecture.unit_length}
    return build(student.architecture.model_copy(update=changes), weights)


def check_shape(teacher: Transformer, shape: Shape) -> None:
    sizes = teacher.architecture
    limits = {"layers": len(sizes.layers), "hidden": sizes.hidden, "ffn": max(layer.ffn for layer in sizes.layers)}
    limits["heads"] = sizes.group * max(layer.heads for layer in sizes.layers)
    for name, limit in limits.items():
        if (getattr(shape, name) or 0) > limit:
            raise InputError(f"The student's {name}={getattr(shape, name)} is more than the teacher's {limit}.")
    check_width(sizes, shape.hidden)


def cut_to_shape(teacher: Transformer, shape: Shape, sample: Sequence[Batch]) -> Transformer:
    check_shape(teacher, shape)
    model = _with_layers(merged_like(teacher, None), shape.layers or len(teacher.layers))
    statistics, sizes = measure(model, sample), model.architecture
    heads, hidden = shape.heads and max(shape.heads // sizes.group, 1), shape.hidden or sizes.hidden
    most_heads = max(1, *(min(layer.heads, heads or layer.heads) for layer in sizes.layers))
    if hidden < sizes.hidden and hidden // most_heads < sizes.head_size and can_shrink_heads(sizes):
        model, statistics = shrink_heads(model, statistics, max(hidden // most_heads, 1))
    for block, entry in zip(model.blocks, statistics[1:]):
        units = heads if isinstance(block, Attention) else shape.ffn
        if units is not None and units < block.units:
            keep_units(block, rank(block, entry).best(units), entry)
    model = rebuild(model, sparsity=None)
    if hidden == sizes.hidden:
        return model
    return narrow(model, choose_basis(model, statistics, hidden), sample)


def _with_layers(teacher: Transformer, count: int) -> Transformer:
    """Keep evenly spaced layers, the last among them, since the head reads it. If that has no units, it is extra."""
    last = len(teacher.layers) - 1
    is_only_norms = last > 0 and not any(block.units for block in teacher.own_layers[last].blocks)
    kept = sorted({*np.linspace(last - is_only_norms, 0, count).round().astype(int).tolist(), last})
    weights = {name: w for name, w in teacher.state_dict().items() if not name.startswith("layers.")}
    for new, old in enumerate(kept):
        weights |= teacher.layers[old].state_dict(prefix=f"layers.{new}.")
    if teacher.architecture.pre_norm:
        # A layer reads through the norm that closed the one before it.
        for new, old in enumerate(kept):
            if old > 0 and (new > 0 or teacher.architecture.embedding_norm == "read"):
                place = f"layers.{new - 1}.feed_forward.norm." if new else "embeddings.norm."
                weights |= teacher.own_layers[old - 1].feed_forward.norm.state_dict(prefix=place)
    layers = tuple(teacher.architecture.layers[old] for old in kept)
    return copy(build(teacher.architecture.model_copy(update={"layers": layers}), weights))


def reads_alike(teacher: Interface, student: Interface, texts: Sequence[Text]) -> bool:
    if teacher.reads_files:
        return teacher.tokenizer_json == student.tokenizer_json
    same_words = teacher.encoder.tokenizer.get_vocab() == student.encoder.tokenizer.get_vocab()
    same_length = teacher.max_length == student.max_length
    return same_words and same_length and teacher.encoder.encode(texts) == student.encoder.encode(texts)


def retokenize(batch: Lesson, teacher: Interface, student: Interface) -> Lesson:
    """Spell the rows in the student's tokens. Those do not line up with the teacher's, so only its logits are kept."""
    rows = zip(batch["input_ids"], batch["attention_mask"].bool())
    texts = [_as_text(ids[real].tolist(), teacher.encoder) for ids, real in rows]
    kept = {name: batch[name] for name in ("logits", "labels") if name in batch}
    return kept | as_batch(pad(student.encoder.encode(texts)))


def _as_text(ids: list[int], encoder: TextEncoder) -> Text:
    runs = groupby(ids, frozenset(frame_ids(encoder)).__contains__)
    first, second, *_ = [*(encoder.tokenizer.decode(list(run)) for is_frame, run in runs if not is_frame), "", ""]
    return (first, second) if second else first

"""The task of a traced model, and how its inputs are prepared and its outputs read."""

from typing import Any

import numpy as np

from compress.data.samples import own_images
from compress.errors import InputError
from compress.importers.interfaces import head_of, labels_of, own_task, text_interface
from compress.importers.processors import image_settings, letters_of
from compress.importers.sentence_models import SentenceModel
from compress.tasks import TASKS
from compress.tasks.interface import Interface

USUAL_LENGTH = 512
PROCESSORS = {"input_ids": "Tokenizer", "pixel_values": "ImageProcessor", "input_values": "Processor"}
"""By a model's main input."""
_AS_TENSORS = "Add --task tensors to take its graph as it is."
# The mean, in bytes. Resizing rounds a little otherwise than Pillow does.
_PIXEL_TOLERANCE = 0.5


def traced_task(config: Any, classes: list[str], sentence: SentenceModel, chosen: str | None, name: str) -> str:
    head = head_of(next(iter(classes), ""))
    known = [task.name for task in TASKS.values() if task.head == head]
    if head == "CTC" and chosen == "automatic-speech-recognition":
        chosen = None
    if head in ("SequenceClassification", "PreTraining") or sentence.embeds:
        known = [own_task(config, classes, sentence)]
    task = chosen or (known[0] if known and (head or hasattr(config, "vocab_size")) else "tensors")
    if TASKS[task].kind == "tokens" or task == "image-embeddings":
        raise InputError(f"{name} is a {config.model_type} model, and {task} is not supported for those. {_AS_TENSORS}")
    return task


def traced_interface(source: Any, processor: Any, name: str, task: str, sentence: SentenceModel) -> Interface:
    config, reads, wanted = source.config, source.main_input_name, TASKS[task]
    if reads not in PROCESSORS:
        raise InputError(f"{name} takes {reads}. Call it from Python with example_inputs=, or give a file.py:factory.")
    if task == "tensors":
        is_text = reads == "input_ids"
        inputs = {reads: "int64" if is_text else "float32"}
        return Interface(task, (), "", _positions(source) if is_text else 0, {"inputs": inputs})
    heads = {head_of(kind.__name__) for kind in type(source).__mro__}
    if wanted.head not in heads or wanted.reads_files == (reads == "input_ids"):
        raise InputError(f"{name} has no head for {task}. {_AS_TENSORS}")
    if reads == "input_ids":
        if sentence.dense:
            raise InputError(f"{name} ends in a Dense layer, which is not supported for {config.model_type} models.")
        return text_interface(config, processor, name, task, sentence, _positions(source), {})
    if reads == "input_values":
        letters, hearing = letters_of(processor, config.vocab_size, name), processor.feature_extractor
        sound = {"rate": hearing.sampling_rate, "normalised": hearing.do_normalize}
        return Interface(task, (), "", 1, {"sound": sound, "letters": letters, "rows_alone": True})
    if wanted.kind == "boxes" and not _has_a_class_for_nothing(source):
        raise InputError(f"{name} does not score its boxes as DETR does. {_AS_TENSORS}")
    image = image_settings(processor, name, any_shape=wanted.kind == "boxes")
    interface = Interface(task, labels_of(config, task), "", 1, {"image": image, "rows_alone": True})
    _check_pixels(interface, processor, name)
    return interface


def _positions(source: Any) -> int:
    """RoBERTa's kin count their positions from after the padding's id."""
    skipped = getattr(getattr(source.base_model, "embeddings", None), "padding_idx", -1) + 1
    return max(getattr(source.config, "max_position_embeddings", 0) - skipped, 0) or USUAL_LENGTH


def _has_a_class_for_nothing(source: Any) -> bool:
    return getattr(getattr(source, "class_labels_classifier", None), "out_features", 0) == source.config.num_labels + 1


def _check_pixels(interface: Interface, processor: Any, name: str) -> None:
    image = own_images(1)[0][:101, :187]
    black, white = (np.array(interface.settings["image"][end]) for end in ("black", "white"))
    theirs = np.asarray(processor(image, return_tensors="np")["pixel_values"])[0].transpose(1, 2, 0)
    ours = interface.encoder.pixels(image)  # type: ignore[attr-defined]
    if ours.shape != theirs.shape or np.abs(ours - 255 * (theirs - black) / (white - black)).mean() > _PIXEL_TOLERANCE:
        raise InputError(f"{name} prepares images in a way that is not supported. {_AS_TENSORS}")

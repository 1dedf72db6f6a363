"""Working out a transformers model's task, labels and tokenizer from its configuration."""

import json
import re
from copy import deepcopy
from typing import Any

from tokenizers import Tokenizer, normalizers

from compress.errors import InputError
from compress.importers.decoding import generation_settings
from compress.importers.marian_tokenizer import from_marian
from compress.importers.processors import resizing_of, sound_settings, speech_tokens
from compress.importers.sentence_models import SentenceModel
from compress.tasks import TASKS
from compress.tasks.interface import Interface

_BY_PROBLEM = {"multi_label_classification": "multi-label-classification", "regression": "regression"}
_OTHER_NAMES = {"WhisperForConditionalGeneration": "SpeechSeq2Seq", "VisionEncoderDecoderModel": "ImageTextToText"}
_OTHER_NAMES |= {"LMHeadModel": "CausalLM", "WithLMHead": "CausalLM"}
_OTHER_NAMES |= {"ForConditionalGeneration": "Seq2SeqLM", "MTModel": "Seq2SeqLM"}


def head_of(class_name: str) -> str:
    """Return what follows `For` in the name of the `AutoModel` that loads this class."""
    others = (head for end, head in _OTHER_NAMES.items() if class_name.endswith(end))
    return next(others, "".join(re.findall(r"For([A-Z]\w*)", class_name)))


def classes_of(source: Any) -> list[str]:
    return [kind.__name__ for kind in type(source).__mro__ if kind.__module__.startswith("transformers.models.")]


def own_task(config: Any, classes: list[str], sentence: SentenceModel) -> str:
    """`classes` are the names of the transformers classes that the model was saved from."""
    head = head_of(next(iter(classes), "ForSequenceClassification"))
    if reads_images(config) and head != "ImageClassification":
        return "image-embeddings"
    if sentence.embeds:
        return "embeddings"
    if head == "SequenceClassification":
        return _BY_PROBLEM.get(config.problem_type, "reranking" if config.num_labels == 1 else "text-classification")
    matching = [task.name for task in TASKS.values() if task.head == head.replace("PreTraining", "MaskedLM")]
    if not matching:
        raise InputError(f"A {classes[0]} does none of the supported tasks: {', '.join(TASKS)}.")
    return matching[0]


def reads_images(config: Any) -> bool:
    return hasattr(config, "patch_size")


def reads_sound(config: Any) -> bool:
    return hasattr(config, "num_mel_bins")


def interface_for(
    source: Any, config: Any, tokenizer: Any, name: str, task: str, sentence: SentenceModel, sizes: dict[str, Any]
) -> Interface:
    """For images and sound, `tokenizer` is the processor."""
    longest, settings = sizes["positions"], {}
    if reads_images(config):
        return image_interface(config, name, task, longest)
    if reads_sound(config):
        settings = {"sound": sound_settings(tokenizer, name), **speech_tokens(source.generation_config, name)}
        settings = generation_settings(source, tokenizer.tokenizer, name, longest) | settings
        tokenizer, sentence = tokenizer.tokenizer, SentenceModel(max_length=(longest := sizes["encoder"]["positions"]))
    elif TASKS[task].kind == "tokens":
        settings = generation_settings(source, tokenizer, name, longest) | {"prefix": ""}
    return text_interface(config, tokenizer, name, task, sentence, longest, settings)


def image_interface(config: Any, name: str, task: str, tokens: int) -> Interface:
    settings = {"image": resizing_of(config.image)}
    settings |= {} if TASKS[task].has_labels else {"dimensions": config.hidden_size}
    interface = Interface(task, labels_of(config, task), "", tokens, settings)
    TASKS[task](interface).check(name)
    return interface


def text_interface(
    config: Any,
    tokenizer: Any,
    name: str,
    task: str,
    sentence: SentenceModel,
    longest: int,
    settings: dict[str, Any],
) -> Interface:
    is_marian = hasattr(tokenizer, "spm_source")
    is_convertible = is_marian or hasattr(tokenizer, "backend_tokenizer")
    if len(tokenizer) <= len(tokenizer.all_special_tokens) or not is_convertible:
        raise InputError(f"{name} has no tokenizer. Save one beside the model with tokenizer.save_pretrained().")
    if set(range(config.vocab_size, len(tokenizer))) - {*tokenizer.all_special_ids}:
        raise InputError(f"The tokenizer of {name} has {len(tokenizer)} tokens, but the model {config.vocab_size}.")
    if tokenizer.truncation_side != "right" and task != "text-generation":
        raise InputError(f"The tokenizer of {name} cuts long texts on the left, which is not supported.")
    backend = from_marian(tokenizer, name) if is_marian else deepcopy(tokenizer.backend_tokenizer)
    if len(tokenizer) > config.vocab_size:
        backend = _without_added_tokens_from(backend, config.vocab_size)
    backend.no_padding()
    backend.no_truncation()
    if sentence.lower_case:
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])
    if task == "embeddings":
        prompts = {"prompts": sentence.prompts, "default_prompt_name": sentence.default_prompt_name}
        settings = {"dimensions": config.hidden_size, **prompts}
    elif task == "fill-mask":
        settings = {"mask": tokenizer.mask_token}
    elif TASKS[task].kind == "value":
        settings = {"sigmoid": _squashes(config, task, sentence)}
    max_length = int(min(sentence.max_length or tokenizer.model_max_length, longest))
    interface = Interface(task, labels_of(config, task), backend.to_str(), max_length, settings)
    TASKS[task](interface).check(name)
    return interface


def labels_of(config: Any, task: str) -> tuple[str, ...]:
    return tuple(str(config.id2label[index]) for index in range(config.num_labels) if TASKS[task].has_labels)


def _without_added_tokens_from(backend: Tokenizer, first: int) -> Tokenizer:
    """A fine-tuned BART may have no row for its mask, which a text could still spell."""
    description = json.loads(backend.to_str())
    description["added_tokens"] = [token for token in description["added_tokens"] if token["id"] < first]
    return Tokenizer.from_str(json.dumps(description))


def _squashes(config: Any, task: str, sentence: SentenceModel) -> bool:
    """A cross-encoder's own setting comes first. Without one, transformers' pipeline applies a sigmoid."""
    stored = getattr(config, "sentence_transformers", {}).get("activation_fn")
    chosen = sentence.score_activation or stored or getattr(config, "sbert_ce_default_activation_function", None)
    return task != "regression" if chosen is None else chosen.endswith("Sigmoid")

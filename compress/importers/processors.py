"""How a transformers processor prepares images or sound, as settings for the runtime."""

from typing import Any

import numpy as np

from compress.errors import InputError

# By Pillow's numbers.
_FILTERS = {1: "lanczos", 2: "bilinear", 3: "bicubic"}


def image_settings(processor: Any, name: str, any_shape: bool = False) -> dict[str, Any]:
    """`black` and `white` are what each channel's bytes 0 and 255 become."""
    if not hasattr(processor, "do_resize"):
        raise InputError(f"{name} needs its image processor. For a live model, pass that as tokenizer=.")
    own = processor.to_dict()
    size = own["size"].get("shortest_edge") or [own["size"].get(side) for side in ("height", "width")]
    crop = [own["crop_size"][side] for side in ("height", "width")] if own.get("do_center_crop") else size
    fits = isinstance(crop, list) and None not in crop and (np.array(crop) <= size).all()
    whole = {"crop": None, "longest": own["size"].get("longest_edge")} if any_shape and isinstance(crop, int) else {}
    if not (own["do_resize"] and (fits or whole) and int(own["resample"]) in _FILTERS):
        raise InputError(f"{name} prepares images in a way that is not supported: they must all end at one size.")
    ends = np.array([[0], [255]]) * np.full(3, own["rescale_factor"] if own["do_rescale"] else 1)
    black, white = ((ends - own["image_mean"]) / own["image_std"] if own["do_normalize"] else ends).tolist()
    resizing = {"resize": size, "crop": crop, "filter": _FILTERS[int(own["resample"])]}
    return resizing | whole | {"black": black, "white": white}


def resizing_of(image: dict[str, Any]) -> dict[str, Any]:
    """All that the runtime needs, where the weights take in the rest."""
    return {key: image[key] for key in ("resize", "crop", "filter")}


def sound_settings(processor: Any, name: str) -> dict[str, Any]:
    if (own := getattr(processor, "feature_extractor", None)) is None:
        raise InputError(f"{name} needs its processor. For a live model, pass that as tokenizer=.")
    return {"rate": own.sampling_rate, "frame": own.n_fft, "hop": own.hop_length, "bands": own.feature_size}


def letters_of(processor: Any, count: int, name: str) -> list[str]:
    """Return what each output of a CTC model writes."""
    tokenizer: Any = getattr(processor, "tokenizer", None)
    if not hasattr(tokenizer, "replace_word_delimiter_char"):
        raise InputError(f"{name} needs its processor, with a tokenizer of letters. For a live model, pass tokenizer=.")
    unspelt = {tokenizer.pad_token: "", tokenizer.word_delimiter_token: tokenizer.replace_word_delimiter_char}
    letters = (unspelt.get(token, token) for token in tokenizer.convert_ids_to_tokens(list(range(count))))
    return [letter.lower() if tokenizer.do_lower_case else letter for letter in letters]


def speech_tokens(config: Any, name: str) -> dict[str, Any]:
    """Return the tokens that open a transcript, from a generation configuration."""
    if not hasattr(config, "no_timestamps_token_id"):
        raise InputError(
            f"{name} lacks Whisper's generation_config.json. Copy it from the model that it was tuned from."
        )
    languages = getattr(config, "lang_to_id", {}) if getattr(config, "is_multilingual", True) else {}
    return {
        "start": [config.decoder_start_token_id, config.no_timestamps_token_id],
        "languages": {token.strip("<|>"): index for token, index in languages.items()},
        "tasks": getattr(config, "task_to_id", {}),
    }

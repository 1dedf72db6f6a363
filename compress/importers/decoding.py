"""What a bundle has to remember of how a model writes: its first token, its decoding settings and its chat template."""

from dataclasses import fields
from typing import Any

from compress.errors import InputError
from edge_runtime.controls import Controls

_UNSUPPORTED = {
    **{"typical_p": 1, "epsilon_cutoff": 0, "eta_cutoff": 0, "top_h": None, "penalty_alpha": 0, "guidance_scale": 1},
    **{"encoder_repetition_penalty": 1, "encoder_no_repeat_ngram_size": 0, "num_beam_groups": 1},
    **{"sequence_bias": None, "exponential_decay_length_penalty": None, "force_words_ids": None, "dola_layers": None},
}
"""Each with the value at which it does nothing."""
# Older versions of transformers saved their own default as if the model had chosen it.
_UNCHOSEN_LENGTH = 20


def generation_settings(source: Any, tokenizer: Any, name: str, longest: int) -> dict[str, Any]:
    own = {key: value for key, value in source.generation_config.to_dict().items() if value is not None}
    if refused := next((key for key, idle in _UNSUPPORTED.items() if own.get(key, idle) != idle), None):
        raise InputError(
            f"{name} decodes with {refused}, which is not supported. Remove it from generation_config.json."
        )
    if own.get("max_length") == _UNCHOSEN_LENGTH:
        del own["max_length"]
    starts = ["decoder_start_token_id"] * source.config.is_encoder_decoder + ["bos_token_id", "eos_token_id"]
    start = next((own[key] for key in starts if key in own), 0)
    template = tokenizer.chat_template
    return {
        "start": start[:1] if isinstance(start, list) else [start],
        "longest": longest,
        "decoding": {field.name: own[field.name] for field in fields(Controls) if field.name in own},
        "chat_template": template.get("default") if isinstance(template, dict) else template,
        "special_tokens": {
            key: str(token) for key, token in tokenizer.special_tokens_map.items() if key.endswith("_token")
        },
    }

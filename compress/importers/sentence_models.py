"""What sentence-transformers saves beside a model: its pooling, last layer, prompts and length."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compress.errors import InputError

FILES = ["modules.json", "sentence_*config.json", "config_sentence_transformers.json", "*_Pooling/*", "*_Dense/*"]
_POOLINGS = {
    **{"cls": "first", "mean": "mean", "max": "max", "mean_sqrt_len": "root_mean"},
    **{"weightedmean": "weighted_mean", "lasttoken": "last"},
}


@dataclass(frozen=True)
class SentenceModel:
    """The defaults are those that sentence-transformers gives a plain model."""

    embeds: bool = False
    """Whether the folder says that it is for embeddings."""
    pooling: str = "mean"
    dense: Path | None = None
    dense_activation: str = "identity"
    unit_length: bool = False
    max_length: int | None = None
    lower_case: bool = False
    prompts: dict[str, str] = field(default_factory=dict)
    default_prompt_name: str | None = None
    score_activation: str | None = None
    """A cross-encoder's, as the name of a torch class."""


def read_sentence_model(folder: Path, name: str) -> SentenceModel:
    shared, own = (_read(folder / file) for file in ("config_sentence_transformers.json", "sentence_bert_config.json"))
    kinds, paths = [], {}
    for module in _read(folder / "modules.json"):
        kinds.append(module["type"].rpartition(".")[2])
        paths[kinds[-1]] = folder / Path(module["path"]).name.strip(".")
    if kinds != [kind for kind in ("Transformer", "Pooling", "Dense", "Normalize") if kind in kinds]:
        raise InputError(f"{name} is made of {', '.join(kinds)}. After pooling, one Dense and Normalize are supported.")
    pooling = _read(paths["Pooling"] / "config.json") if "Pooling" in paths else {}
    dense = _read(paths["Dense"] / "config.json") if "Dense" in paths else {}
    prompts = shared.get("prompts") or {}
    if any(prompts.values()) and not pooling.get("include_prompt", True):
        raise InputError(f"{name} leaves its prompts out of the pooling, which is not supported.")
    return SentenceModel(
        embeds="Pooling" in paths,
        pooling=_pooling(pooling, name) if "Pooling" in paths else "mean",
        dense=paths.get("Dense"),
        dense_activation=dense.get("activation_function", "Identity").rpartition(".")[2].lower(),
        unit_length="Normalize" in paths,
        max_length=own.get("max_seq_length"),
        lower_case=own.get("do_lower_case", False),
        prompts=prompts,
        default_prompt_name=shared.get("default_prompt_name"),
        score_activation=shared.get("activation_fn"),
    )


def _pooling(config: dict[str, Any], name: str) -> str:
    flagged = [
        key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on
    ]
    named = config.get("pooling_mode") or flagged
    modes = [
        mode.removesuffix("_tokens").removesuffix("_token") for mode in ([named] if isinstance(named, str) else named)
    ]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise InputError(
            f"{name} pools by {' and '.join(modes) or 'no stated method'}. It must be one of {', '.join(_POOLINGS)}."
        )
    return _POOLINGS[modes[0]]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}

"""Finding a transformers model's files, in a folder or on the Hugging Face hub."""

from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils import disable_progress_bars

from compress.errors import CompressError, InputError, first_line, is_out_of_space
from compress.importers import sentence_models
from compress.importers.vetting import vet_model
from compress.progress import Clock, libraries_silenced, log

_SMALL_FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "added_tokens.json"]
_SMALL_FILES += ["generation_config.json", "chat_template.jinja", "*processor_config.json", "normalizer.json"]
_SMALL_FILES += ["vocab.txt", "vocab.json", "merges.txt", "*.model", "*.spm", *sentence_models.FILES]
_WEIGHT_FILES = ("model*.safetensors*", "pytorch_model*.bin*")


@dataclass(frozen=True)
class Location:
    """A folder with a model's configuration. Its weights are fetched only once that has been accepted."""

    name: str
    folder: Path
    revision: str | None = None
    """The commit, for a model from the hub."""
    clock: Clock = field(default_factory=Clock)

    def with_weights(self) -> Path:
        for pattern in _WEIGHT_FILES if self.revision else ():
            if not any(self.folder.glob(pattern)):
                log.info(f"Downloading {self.name}")
            _download(self.name, self.revision, [pattern], self.clock)
            if any(self.folder.glob(pattern)):
                break
        return self.folder


def locate(name: str, revision: str | None, clock: Clock) -> Location:
    local = Path(name).exists()
    folder = Path(name) if local else _download(name, revision, _SMALL_FILES, clock)
    if not (folder / "config.json").is_file():
        raise InputError(f"{name} is not a model: it has no config.json. Give the folder that save_pretrained wrote.")
    vet_model(folder, _SMALL_FILES)
    return Location(name, folder, None if local else folder.name, clock)


def _download(name: str, revision: str | None, patterns: list[str], clock: Clock) -> Path:
    try:
        with clock.stopped(), disable_progress_bars(), libraries_silenced():
            return Path(str(snapshot_download(name, revision=revision, allow_patterns=patterns)))
    except errors.HFValidationError as error:
        raise InputError(f"There is no model at {name}. Give a folder, or an id on the Hugging Face hub.") from error
    except errors.GatedRepoError as error:
        raise InputError(f"{name} is gated. Accept its terms on the hub, then run: hf auth login") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{name} has no revision {revision} on the hub.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{name} is neither a folder here nor a model on the Hugging Face hub. "
            "Check its spelling. If it is private, run: hf auth login"
        ) from error
    except PermissionError, NotADirectoryError, MemoryError:
        raise
    except Exception as error:  # the hub, its HTTP client and its Rust downloader each raise kinds of their own
        if is_out_of_space(error):
            raise CompressError(f"The disk has no room for {name}. Free some space, or set HF_HOME.") from error
        reason = first_line(error.__cause__ or error)[:80]
        # Until the hub has answered once, the name may as well be a misspelt folder.
        if patterns == _SMALL_FILES and isinstance(error, errors.HfHubHTTPError | errors.LocalEntryNotFoundError):
            raise InputError(
                f"{name} is not a folder here, and the Hugging Face hub did not supply it ({reason}). "
                "Check its spelling, the connection, and that you are logged in if it is private."
            ) from error
        raise CompressError(
            f"The download of {name} broke off ({reason}). Check the connection, and repeat the command."
        ) from error

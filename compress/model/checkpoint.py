"""A model that can be trained further: weights, every layer's sizes and the tokenizer."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from compress.errors import InputError, first_line
from compress.folders import CHECKPOINT_FILE, check_version
from compress.model.architecture import Architecture
from compress.model.building import build
from compress.model.recording import as_batch
from compress.model.transformer import Transformer
from compress.settings import Strict
from compress.tasks import Interface
from edge_runtime import TextClassifier
from edge_runtime.graph import Arrays
from edge_runtime.manifest import TOKENIZER_FILE

FORMAT_VERSION = 1
WEIGHTS_FILE = "model.safetensors"


class Description(Strict):
    format: Literal["compress-checkpoint"] = "compress-checkpoint"
    format_version: int = FORMAT_VERSION
    task: str
    labels: tuple[str, ...]
    max_length: int
    architecture: Architecture


class TorchGraph:
    """Lets the runtime's pre- and post-processing drive a PyTorch model."""

    def __init__(self, module: torch.nn.Module, threads: int | None = None) -> None:
        self.module = module
        self.threads = threads

    @torch.inference_mode()
    def run(self, inputs: Arrays) -> Arrays:
        callers_threads = torch.get_num_threads()
        torch.set_num_threads(self.threads or callers_threads)
        try:
            logits = self.module(**as_batch(inputs)).float()
        finally:
            torch.set_num_threads(callers_threads)
        return {"logits": logits.numpy(), "scores": logits.softmax(-1).numpy()}


@dataclass(frozen=True)
class Checkpoint:
    model: Transformer
    interface: Interface

    def with_model(self, model: Transformer) -> "Checkpoint":
        return replace(self, model=model)

    def predictor(self) -> TextClassifier:
        return self.interface.predictor(TorchGraph(self.model))

    def save(self, folder: Path) -> None:
        interface = self.interface
        description = Description(
            task=interface.task,
            labels=interface.labels,
            max_length=interface.max_length,
            architecture=self.model.architecture,
        )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS_FILE).write_bytes(save(self.model.state_dict()))
        (folder / TOKENIZER_FILE).write_text(interface.tokenizer_json, encoding="utf-8")
        (folder / CHECKPOINT_FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def load_checkpoint(folder: Path) -> Checkpoint:
    try:
        fields = json.loads((folder / CHECKPOINT_FILE).read_bytes())
        check_version(folder, fields["format_version"], FORMAT_VERSION)
        description = Description.model_validate(fields)
        model = build(description.architecture, load((folder / WEIGHTS_FILE).read_bytes()))
        tokenizer_json = (folder / TOKENIZER_FILE).read_text(encoding="utf-8")
        return Checkpoint(
            model, Interface(description.task, description.labels, tokenizer_json, description.max_length)
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The checkpoint {folder} is damaged: {first_line(error)}. Copy or build it again.") from error

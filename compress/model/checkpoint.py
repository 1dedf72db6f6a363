"""A model that can be trained further: weights, every layer's sizes and the tokenizer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import load, save

from compress.errors import InputError, first_line
from compress.files import MAX_SETTINGS_BYTES, check_links, read_json
from compress.folders import CHECKPOINT_FILE, check_version
from compress.hardware import using_threads
from compress.model.architecture import Architecture
from compress.model.building import build, tied_tables
from compress.model.recording import as_batch
from compress.model.stepping import Stepping, as_decoder
from compress.model.transformer import Transformer
from compress.settings import Strict
from compress.tasks.interface import Interface
from edge_runtime import Predictor
from edge_runtime.graph import Arrays

FORMAT_VERSION = 4
WEIGHTS_FILE = "model.safetensors"


class Description(Strict):
    format: Literal["compress-checkpoint"] = "compress-checkpoint"
    format_version: int = FORMAT_VERSION
    task: str
    labels: tuple[str, ...]
    max_length: int
    settings: dict[str, Any] = Field(default_factory=dict)
    architecture: Architecture
    tied: dict[str, str] = Field(default_factory=dict)
    """Weights that are not stored, each with the name of the one that it equals."""


class TorchGraph:
    """Lets the runtime's pre- and post-processing drive a PyTorch model."""

    def __init__(
        self, module: torch.nn.Module, interface: Interface, threads: int | None = None, device: str = "cpu"
    ) -> None:
        self.module, self.interface, self.threads, self.device = module, interface, threads, device

    @torch.inference_mode()
    def run(self, inputs: Arrays) -> Arrays:
        with using_threads(self.threads):
            raw = self.module(**{name: x.to(self.device) for name, x in as_batch(inputs).items()}).float().cpu()
        scores = {"Softmax": lambda x: x.softmax(-1), "Sigmoid": torch.sigmoid, "Identity": lambda x: x}
        operator, outputs = self.interface.scores_operator, {self.interface.raw_output: raw.numpy()}
        return outputs if operator is None else outputs | {"scores": scores[operator](raw).numpy()}


@dataclass(frozen=True)
class Checkpoint:
    model: Transformer
    interface: Interface

    def with_model(self, model: Transformer) -> Checkpoint:
        return replace(self, model=model)

    def predictor(self) -> Predictor:
        if self.model.architecture.is_causal:
            stepping = Stepping(self.model)
            return self.interface.predictor(as_decoder(stepping, stepping.shapes, stepping.has_memory))
        return self.interface.predictor(TorchGraph(self.model, self.interface))

    def save(self, folder: Path) -> None:
        interface, tied = self.interface, tied_tables(self.model)
        description = Description(**interface.stored(), architecture=self.model.architecture, tied=tied)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS_FILE).write_bytes(
            save({name: x for name, x in self.model.state_dict().items() if name not in tied})
        )
        interface.save_tokenizer(folder)
        (folder / CHECKPOINT_FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def load_checkpoint(folder: Path) -> Checkpoint:
    try:
        fields = read_json(folder / CHECKPOINT_FILE, "checkpoint", MAX_SETTINGS_BYTES)
        check_links(folder, ["*.json"])
        check_version(folder, fields["format_version"], FORMAT_VERSION)
        description = Description.model_validate(fields)
        weights = load((folder / WEIGHTS_FILE).read_bytes())
        model = build(description.architecture, weights | {name: weights[x] for name, x in description.tied.items()})
        return Checkpoint(model, Interface.read(folder, description.model_dump()))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The checkpoint {folder} is damaged: {first_line(error)}. Copy or build it again.") from error

"""TorchScript: one file that plain torch loads.

Torch has deprecated it, and since 2.16 keeps its functions only in private modules. So nothing else here rests on it.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.jit._script import script
from torch.jit._serialization import load
from torch.jit._trace import trace, trace_module
from torch.nn import functional

from compress.errors import InputError, first_line
from compress.folders import EXPORT_FILE, check_version
from compress.model.building import block_matrices, copy, for_inference
from compress.model.checkpoint import Checkpoint, TorchGraph
from compress.model.recording import as_batch, example_batch, real_tokens, recording
from compress.model.stepping import Stepping, as_decoder
from compress.model.transformer import Transformer
from compress.quantization.rounding import round_to_integers, smoothing_factors
from compress.settings import Quantize
from compress.tasks import task_of
from compress.tasks.interface import Interface
from edge_runtime import Predictor
from edge_runtime.text import pad

FORMAT_VERSION = 2
MODULE_FILE = "model.pt"


class _Shell(nn.Module):
    """A trace cannot have an optional argument, so this scripted shell supplies them."""

    def __init__(self, traced: nn.Module) -> None:
        super().__init__()
        self.traced = traced

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        focus: Tensor | None = None,
    ) -> Tensor:
        if token_type_ids is None:
            token_type_ids = torch.zeros_like(input_ids)
        if focus is None:
            focus = torch.zeros_like(input_ids[:, :1])
        return self.traced(input_ids, attention_mask, token_type_ids, focus)


class _Int8Words(nn.Module):
    integers: Tensor
    scale: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        for name, array in zip(("integers", "scale"), round_to_integers(table.numpy(), axis=1)):
            self.register_buffer(name, torch.from_numpy(array))

    def forward(self, ids: Tensor) -> Tensor:
        return self.integers[ids] * self.scale[ids]


class _RowByRow(nn.Module):
    """Torch's INT8 kernels take one range for all of their input, so a batch would change each row's answer."""

    def __init__(self, shell: _Shell) -> None:
        super().__init__()
        self.shell = shell

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        focus: Tensor | None = None,
    ) -> Tensor:
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        rows = []
        for row in range(input_ids.size(0)):
            end = int(attention_mask[row].cumsum(0).argmax()) + 1
            ids, mask = input_ids[row : row + 1, :end], attention_mask[row : row + 1, :end]
            x = self.shell(ids, mask, segments[row : row + 1, :end], None if focus is None else focus[row : row + 1])
            rows.append(functional.pad(x, [0, 0, 0, input_ids.size(1) - end]) if x.dim() == 3 else x)
        return torch.cat(rows)


def write_torchscript(checkpoint: Checkpoint, folder: Path, int8: bool) -> None:
    interface, model = checkpoint.interface, copy(for_inference(checkpoint.model))
    if int8 and (interface.writes or interface.reads_files):
        raise InputError(f"TorchScript has no INT8 form for {interface.task}. Use compress quantize.")
    steps = {}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        if interface.writes:
            stepping = Stepping(model)
            methods = {name: (x,) for name, x in zip(("remember", "step"), stepping.examples()) if x is not None}
            module = trace_module(stepping, methods, strict=False, check_trace=False)
            steps = {"steps": {"shapes": stepping.shapes, "has_memory": stepping.has_memory}}
        else:
            module = _trace_pass(model, interface, int8)
        module.save(folder / MODULE_FILE)
    description = {
        "format": "compress-torchscript",
        "format_version": FORMAT_VERSION,
        "precision": "int8" if int8 else "fp32",
        **interface.stored(),
        **steps,
    }
    interface.save_tokenizer(folder)
    (folder / EXPORT_FILE).write_text(json.dumps(description, indent=2), encoding="utf-8")


def _trace_pass(model: Transformer, interface: Interface, int8: bool) -> torch.jit.ScriptModule:
    example, mask = example_batch(model.architecture, 2, 3).values()
    if int8:
        _quantize(model, interface)
    shell = _Shell(trace(model, (example, mask, example, example[:, :1])))
    return script(_RowByRow(shell) if int8 else shell)


def _quantize(model: Transformer, interface: Interface) -> None:
    """Torch rounds activations to seven bits, so outlier channels are smoothed first."""
    from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

    task, layers = task_of(interface), block_matrices(model)
    batch = as_batch(pad(interface.encoder.encode(task.inputs(task.own_examples()))))
    with recording(layers.values()) as calls:
        model(**batch)
    factors = {}
    for name, layer in layers.items():
        peaks = real_tokens(calls[layer].input, batch).abs().amax(0), layer.weight.abs().amax(0)
        factors[name] = torch.from_numpy(smoothing_factors(peaks[0].numpy(), peaks[1].numpy(), Quantize().smoothing))
        layer.weight /= factors[name]
    quantize_dynamic(model, dict.fromkeys(layers, per_channel_dynamic_qconfig), inplace=True)
    for name, factor in factors.items():
        model.get_submodule(name).register_forward_pre_hook(partial(_scale_input, factor))
    model.embeddings.add_module("words", _Int8Words(model.embeddings.words.weight))


def _scale_input(factor: Tensor, _: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0] * factor


def load_torchscript(folder: Path, threads: int | None = None) -> Predictor:
    """A TorchScript file is a program, so load only those that you trust."""
    fields = json.loads((folder / EXPORT_FILE).read_bytes())
    check_version(folder, fields["format_version"], FORMAT_VERSION)
    try:
        interface = Interface.read(folder, fields)
        with warnings.catch_warnings(action="ignore"):
            module = load(folder / MODULE_FILE)
        if interface.writes:
            return interface.predictor(as_decoder(module, **fields["steps"], threads=threads))
        return interface.predictor(TorchGraph(module, interface, threads))
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{folder} is damaged: {first_line(error)}. Export it again.") from error

"""From PyTorch to an ONNX graph whose weights keep their parameters' names."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from compress.exporting.bundles import Exported
from compress.exporting.graphs import IR_VERSION, OPSET, Editor, add_scores, tidy
from compress.model import kernels
from compress.model.building import for_inference
from compress.model.checkpoint import Checkpoint


def to_onnx(checkpoint: Checkpoint, fused: bool = True) -> Exported:
    """Return a graph for any batch size and length. Unless `fused`, it has standard operators only."""
    sizes, interface = checkpoint.model.architecture, checkpoint.interface
    names = ["input_ids", "attention_mask", *(["token_type_ids"] if sizes.segments else [])]
    inputs = {name: torch.zeros((2, min(3, sizes.positions)), dtype=torch.long) for name in names}
    batch, length = torch.export.Dim("batch"), torch.export.Dim("length", max=sizes.positions)
    axes = {name: {0: batch, 1: length} for name in names}
    if sizes.pooling == "focus":
        inputs["focus"], axes["focus"] = torch.zeros((2, 1), dtype=torch.long), {0: batch}
    graph = trace(for_inference(checkpoint.model), inputs, interface.raw_output, fused, axes)
    _tie_words(graph)
    add_scores(graph, interface.scores_operator)
    return Exported(graph, interface)


def trace(module: nn.Module, inputs: dict[str, Tensor], output: str, fused: bool, axes: Any = None) -> ir.Model:
    with kernels.fused(fused), _quiet():
        program = torch.onnx.export(
            module.eval(),
            kwargs=inputs,
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=axes,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = program.model
        _store_transposed(graph)
        optimizer.optimize_ir(graph)
    graph.ir_version = IR_VERSION
    tidy(graph)
    return graph


def _store_transposed(graph: ir.Model) -> None:
    """Fold each weight's Transpose ourselves, because the optimizer would lose the weight's name."""
    for node in list(graph.graph):
        weight = node.inputs[0] if node.op_type == "Transpose" else None
        if weight is not None and weight.const_value is not None and len(weight.uses()) == 1:
            weight.const_value = ir.tensor(weight.const_value.numpy().T.copy(), name=weight.name)
            weight.shape = ir.Shape(weight.const_value.numpy().shape)
            node.outputs[0].replace_all_uses_with(weight)
            graph.graph.remove(node, safe=True)


def _tie_words(graph: ir.Model) -> None:
    """Where the head scores words by the word table itself, look them up in the head's copy."""
    words, scoring = (graph.graph.initializers.get(f"{name}.weight") for name in ("embeddings.words", "head.output"))
    if words is None or scoring is None or words.const_value is None or scoring.const_value is None:
        return
    if np.array_equal(words.const_value.numpy().T, scoring.const_value.numpy()):
        (lookup,) = words.consumers()
        edit = Editor(graph, lookup)
        edit.replace_with(
            edit.node("Transpose", edit.node("Gather", scoring, lookup.inputs[1], axis=1), perm=[1, 2, 0])
        )
        tidy(graph)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports on optional packages and its own deprecations, which no user of ours can act on."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)

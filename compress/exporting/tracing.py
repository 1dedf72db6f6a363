"""From a checkpoint to its float graph."""

import onnx_ir as ir
import torch

from compress.exporting.bundles import Exported
from compress.exporting.graphs import Editor, add_scores, tidy
from compress.exporting.steps import trace_steps
from compress.exporting.torch_onnx import trace
from compress.model.architecture import SCORING_TABLE
from compress.model.building import for_inference, tied_tables
from compress.model.checkpoint import Checkpoint
from compress.model.recording import example_batch
from compress.model.transformer import Transformer


def to_onnx(checkpoint: Checkpoint, fused: bool = True) -> Exported:
    """Return a graph for any batch size and length. Unless `fused`, it has standard operators only."""
    model, interface = for_inference(checkpoint.model), checkpoint.interface
    graph = trace_steps(model, fused) if interface.writes else _trace_pass(model, interface.raw_output, fused)
    _tie_words(graph, tied_tables(model))
    add_scores(graph, interface.scores_operator)
    return Exported(graph, interface)


def _trace_pass(model: Transformer, output: str, fused: bool) -> ir.Model:
    sizes = model.architecture
    inputs = example_batch(sizes, 2, 3)
    inputs |= {"token_type_ids": inputs["input_ids"].clone()} if sizes.segments else {}
    batch, length = torch.export.Dim("batch"), torch.export.Dim("length", max=sizes.positions)
    axes = {name: {0: batch} if sizes.has_features else {0: batch, 1: length} for name in inputs}
    if sizes.pooling == "focus":
        inputs["focus"], axes["focus"] = torch.zeros((2, 1), dtype=torch.long), {0: batch}
    graph = trace(model, inputs, [output], fused, axes)
    if sizes.has_features:
        graph.graph.inputs[0].name = "features"
        # The mask is read for the batch's size at most.
        graph.graph.inputs.pop().replace_all_uses_with(graph.graph.inputs[0])
    return graph


def _tie_words(graph: ir.Model, tied: dict[str, str]) -> None:
    """Keep one of the tables that are the same. If the head scores words by it, they are looked up in the head's."""
    weights = graph.graph.initializers
    scoring = weights.get(SCORING_TABLE) if SCORING_TABLE in tied else None
    for name in {*tied, *tied.values()} - {SCORING_TABLE}:
        for lookup in weights[name].consumers() if name in weights else ():
            edit = Editor(graph, lookup)
            if scoring is None:
                lookup.replace_input_with(0, weights[tied.get(name, name)])
            else:
                columns = edit.node("Gather", scoring, lookup.inputs[1], axis=1)
                edit.replace_with(edit.node("Transpose", columns, perm=[1, 2, 0]))
    tidy(graph)

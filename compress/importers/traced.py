"""A transformers model of a family that we do not import. Its own code is traced, between a task's usual ends."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.errors import InputError, first_line
from compress.exporting.bundles import Exported
from compress.exporting.foreign import for_quantizing
from compress.exporting.graphs import start
from compress.exporting.torch_onnx import trace
from compress.importers import big_bird, longformer, reformer
from compress.importers.sentence_models import SentenceModel
from compress.importers.traced_interfaces import traced_interface
from compress.importers.trials import gap_between, ignores_padding, trials_for
from compress.model.head import pool
from compress.model.recording import Batch
from compress.progress import libraries_silenced
from compress.tasks import TASKS
from edge_runtime import Predictor
from edge_runtime.graph import Arrays

TRACEABLE_FORMS = {"big_bird": big_bird.densify, "longformer": longformer.densify, "reformer": reformer.unbranch}
"""These families branch on lengths or values, so a form that does not is put in place of their code."""
_SCORES = {"Softmax": lambda x: x.softmax(-1), "Sigmoid": torch.sigmoid, "Identity": torch.clone}


class Traced(nn.Module):
    def __init__(self, source: Any, processor: Any, name: str, task: str, sentence: SentenceModel) -> None:
        """`source` is changed, so it must be nobody else's."""
        super().__init__()
        self.source, self.name, self.sentence = source.to("cpu", torch.float32).eval(), name, sentence
        source.config.use_cache = False
        reformer.fix_seed(source)
        self.interface = traced_interface(source, processor, name, task, sentence)
        self.trials = trials_for(source, processor, self.interface)
        if self.interface.tokenizer_json and not (source.config.pad_token_id is not None and self._ignores_padding()):
            self.interface = self.interface.with_settings(rows_alone=True)

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return list(self._answer(dict(zip(self.trials[0], inputs))).values())

    @torch.no_grad()
    def run(self, inputs: Arrays) -> Arrays:
        with torch.random.fork_rng([]), libraries_silenced(), big_bird.staying_sparse(self.source):
            outputs = self._answer({name: torch.tensor(inputs[name]) for name in self.trials[0]})
        return {name: x.numpy() for name, x in outputs.items()}

    def predictor(self) -> Predictor:
        model = self.interface.predictor(self)
        # Some families choose their attention by a batch's length, and each row is to get its own.
        model.batch_tokens = 1
        return model

    @cached_property
    def exported(self) -> Exported:
        """It is refused unless it matches the source at shapes other than the one that it was traced at."""
        example, *unseen = self.trials
        expected, module = list(map(self.run, unseen)), self
        if make_traceable := TRACEABLE_FORMS.get(self.source.config.model_type):
            make_traceable((module := deepcopy(self)).source)
        rows = 1 if self.interface.settings.get("rows_alone") else 2
        inputs = [torch.tensor(x.repeat(rows, 0)) for x in example.values()]
        free = [{axis: torch.export.Dim.AUTO for axis, size in enumerate(x.shape) if size > 1} for x in inputs]
        try:
            graph = trace(module, {"inputs": inputs}, list(expected[0]), False, {"inputs": free}, list(example))
            with libraries_silenced():
                found = list(map(start(graph := for_quantizing(graph)).run, unseen))
        except Exception as error:  # the kinds are the model's own, the exporter's and ONNX Runtime's
            reason = first_line(error.__cause__ or error)[:200]
            raise InputError(f"{self.name} cannot be exported for inputs of any size: {reason}.") from error
        if gap := max(map(gap_between, found, expected)):
            raise InputError(f"{self.name} cannot be exported: at other sizes, its graph differs from it by {gap:.2g}.")
        return Exported(graph, self.interface)

    def _ignores_padding(self) -> bool:
        return ignores_padding(self.run, self.trials[0], self.interface.raw_output)

    def _answer(self, inputs: Batch) -> Batch:
        interface, kind = self.interface, TASKS[self.interface.task].kind
        outputs = self.source(**self._their_inputs(inputs), return_dict=True)
        if kind == "tensors":
            return {name: x for name, x in outputs.items() if isinstance(x, Tensor)}
        if kind == "boxes":
            return {"logits": outputs.logits, "boxes": outputs.pred_boxes}
        if kind == "vector":
            vector = pool(outputs[0], inputs["attention_mask"], None, self.sentence.pooling)[:, 0]  # type: ignore[arg-type]
            return {interface.raw_output: functional.normalize(vector, dim=-1) if self.sentence.unit_length else vector}
        logits = torch.stack([outputs.start_logits, outputs.end_logits], -1) if kind == "span" else outputs.logits
        if "focus" in inputs:
            logits = pool(logits, inputs["attention_mask"], inputs["focus"], "focus")[:, 0]
        operator = interface.scores_operator
        return {"logits": logits} | ({} if operator is None else {"scores": _SCORES[operator](logits)})

    def _their_inputs(self, inputs: Batch) -> Batch:
        settings, padding_id = self.interface.settings, getattr(self.source.config, "pad_token_id", None)
        if "image" in settings:
            black, white = (torch.tensor(settings["image"][name]) for name in ("black", "white"))
            return {"pixel_values": (inputs["features"].float() * ((white - black) / 255) + black).permute(0, 3, 1, 2)}
        if "sound" in settings:
            x = inputs["features"]
            centred = x - x.mean(1, keepdim=True)
            normed = centred * (centred.square().mean(1, keepdim=True) + 1e-7).rsqrt()
            return {"input_values": normed if settings["sound"]["normalised"] else x}
        theirs = {name: x for name, x in inputs.items() if name != "focus"}
        if "attention_mask" in inputs and padding_id is not None:
            theirs["input_ids"] = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, padding_id)
        return theirs

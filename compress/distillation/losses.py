"""A student together with its losses."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from compress.data.examples import NO_LABEL
from compress.distillation.lessons import Lesson
from compress.distillation.rotation import principal_axes
from compress.distillation.targets import DEPTHS, look_inside
from compress.hardware import autocast
from compress.model.building import set_weights
from compress.model.outputs import MEASUREMENTS, among, divergence
from compress.model.recording import counted_tokens, real_tokens
from compress.model.transformer import Transformer
from compress.pruning.algebra import regress
from compress.settings import Training

# Against the hidden states. An output that is one number for a whole row teaches little, and its gradient is noisy.
OUTPUT_WEIGHTS = {"value": 1, "vector": 8, "span": 0.3, "tags": 2, "tokens": 16}


class Learner(nn.Module):
    """Its forward pass gives each row's loss, so that a batch can be split among processes and passes at will."""

    def __init__(self, student: Transformer, sample: Sequence[Lesson], settings: Training) -> None:
        super().__init__()
        self.student, self.settings = student, settings
        fitted = _fit_translators(student, sample) if "state.0" in sample[0] else []
        self.translators = nn.ModuleList(translator for translator, _ in fitted)
        self.damage = sum(error for _, error in fitted) / len(fitted) if fitted else 1.0
        """The share of the variance of the teacher's states that the student misses at the start."""
        self.axes = principal_axes(student, sample[:2])
        if student.architecture.kind in MEASUREMENTS:
            self._variance = max(torch.cat([lesson["logits"] for lesson in sample]).var(0).sum().item(), 1e-12)

    def forward(self, lesson: Lesson) -> Tensor:
        settings, mask = self.settings, lesson["attention_mask"]
        inside = look_inside(self.student, lesson, attention="attention.0" in lesson)
        logits = among(inside.logits, lesson["options"]) if "options" in lesson else inside.logits
        weight = settings.logit_weight * OUTPUT_WEIGHTS.get(self.student.architecture.kind, 1)
        loss = weight * self._output_loss(logits, lesson["logits"], counted_tokens(lesson))
        if settings.label_weight:
            hard = functional.cross_entropy(inside.logits, lesson["labels"], ignore_index=NO_LABEL, reduction="none")
            loss = loss + settings.label_weight * hard
        for depth, translator in enumerate(self.translators):
            state, target = _common_tokens(inside.states[depth], lesson[f"state.{depth}"])
            error = (translator(state).float() - target).square().sum(-1)
            loss = loss + settings.hidden_weight / len(DEPTHS) * _mean_over_tokens(error, mask)
        for depth, pattern in inside.attention.items():
            if (theirs := lesson.get(f"attention.{depth}")) is not None and theirs.shape[2] == pattern.shape[2]:
                pattern, target = _common_tokens(pattern.float(), theirs.float())
                strayed = functional.kl_div((pattern + 1e-6).log(), target, reduction="none").sum(-1)
                loss = loss + settings.attention_weight / len(DEPTHS) * _mean_over_tokens(strayed, mask)
        return loss

    def _output_loss(self, ours: Tensor, theirs: Tensor, mask: Tensor) -> Tensor:
        kind = self.student.architecture.kind
        # A vocabulary's chances are soft enough as they are, and softening would favour its long tail.
        temperature = self.settings.temperature * (0.5 if kind == "tokens" else 1)
        # As for the hidden states, a distance becomes the share of the variance that is missed.
        # The square keeps gradients of one size at any temperature. At the default of 2 the factor is one.
        scale = 1 / self._variance if kind in MEASUREMENTS else (temperature / 2) ** 2
        return scale * divergence(kind, ours, theirs, mask, temperature)


def _common_tokens(ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """Where either side has only its first token, or has merged the others, that one is all that can be compared."""
    length = ours.shape[1] if ours.shape[1] == theirs.shape[1] else 1
    return ours[:, :length], theirs[:, :length]


def _mean_over_tokens(values: Tensor, mask: Tensor) -> Tensor:
    mask = mask[:, : values.shape[1]]
    return (values * mask).sum(1) / mask.sum(1)


@torch.no_grad()
def _fit_translators(student: Transformer, sample: Sequence[Lesson]) -> list[tuple[nn.Linear, float]]:
    """Fit a linear map from each of the student's states to its target, so that training starts without a jolt.

    Each comes with its error.
    """
    with autocast("auto", torch.device("cpu")):
        states = [look_inside(student, lesson, attention=False).states for lesson in sample]
    translators = []
    for depth in range(len(DEPTHS)):
        pairs = [_common_tokens(ours[depth], lesson[f"state.{depth}"]) for ours, lesson in zip(states, sample)]
        x, y = (torch.cat([*map(real_tokens, side, sample)]).float() for side in zip(*pairs))
        translator = nn.Linear(x.shape[1], y.shape[1], device="meta")
        damping = 0.01 + 0.5 * x.shape[1] / len(x)
        set_weights(translator, *regress(x, y, torch.zeros(y.shape[1], x.shape[1]), damping))
        translators.append((translator, (translator(x) - y).square().sum(1).mean().item()))
    return translators

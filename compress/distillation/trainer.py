"""One optimizer step, spread over processes and passes, and the state needed to resume after it."""

from contextlib import nullcontext

import torch
from torch import Tensor

from compress.distillation import team
from compress.distillation.lessons import Lesson
from compress.distillation.losses import Learner
from compress.distillation.rotation import rotated
from compress.errors import CompressError
from compress.hardware import autocast, training_dtype
from compress.model.building import block_matrices, word_tables
from compress.settings import Training

WARM_UP_STEPS = 10
# The result is a running average of the weights, over about this many steps. It does the work of a decaying
# learning rate without knowing the last step beforehand, so a run stopped by the clock can be repeated by steps.
AVERAGED_STEPS = 100
RATE_TIMES_WIDTH, HIGHEST_USUAL_RATE = 2e-4 * 768, 3e-4
# Adam's steps are as large however little there is to mend, so below this damage the rate falls in proportion.
FULL_RATE_DAMAGE = 0.1
# They also ignore a matrix's scale. One whose weights are larger than this, as T5's are, takes longer steps.
USUAL_WEIGHT = 0.15
_ADAM_STATE = ("exp_avg", "exp_avg_sq")


def usual_rate(learner: Learner) -> float:
    """A narrowed student keeps its original's word table, and its weights the scale that went with that width."""
    sizes = learner.student.architecture
    rate = min(RATE_TIMES_WIDTH / max(sizes.hidden, sizes.word_size), HIGHEST_USUAL_RATE)
    return rate * min(learner.damage / FULL_RATE_DAMAGE, 1)


def _gain(weight: Tensor) -> float:
    return max(weight.detach().square().mean().sqrt().item() / USUAL_WEIGHT, 1) if weight.ndim == 2 else 1


class Trainer:
    def __init__(self, learner: Learner, settings: Training, saved: dict[str, Tensor] | None) -> None:
        self._settings, self._rate = settings, settings.learning_rate or usual_rate(learner)
        self._accelerator = team.accelerator()
        learner.to(self._accelerator.device)
        # Frozen words keep their places beside words that the data lacks, in the table and in a head that scores them.
        frozen = word_tables(learner.student)
        for name, parameter in learner.named_parameters():
            # Softmax ignores a key's bias.
            parameter.requires_grad_(parameter.numel() > 0 and not name.endswith((*frozen, "key.bias")))
        self._weights = {name: weight for name, weight in learner.named_parameters() if weight.requires_grad}
        self._average = {name: weight.detach().clone() for name, weight in self._weights.items()}
        sparse = block_matrices(learner.student).values() if learner.student.architecture.sparsity else ()
        self._zeros = [(layer.weight, layer.weight == 0) for layer in sparse]
        precision = self._accelerator.device, training_dtype(settings.precision, self._accelerator.device)
        self._axes = {f"student.{name}.weight": [x.to(*precision) for x in axes] for name, axes in learner.axes.items()}
        self._moved = {
            name: torch.zeros_like(weight) if name in self._axes else weight for name, weight in self._weights.items()
        }
        """What Adam moves. For a matrix that is a step along its axes, which is rotated back and added to it."""
        groups = [{"params": [self._moved[name]], "gain": _gain(weight)} for name, weight in self._weights.items()]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-7, weight_decay=0, fused=True)
        self.steps = 0
        if saved is not None:
            self._restore(optimizer, saved)
        self._learner, self._optimizer = self._accelerator.prepare(learner, optimizer)

    def step(self, lesson: Lesson) -> float:
        """Learn from one batch, of which each process takes its share. Return that share's loss."""
        accelerator, rows = self._accelerator, len(lesson["labels"])
        shares = torch.arange(rows).tensor_split(accelerator.num_processes * self._settings.accumulate)
        mine = shares[accelerator.process_index :: accelerator.num_processes]
        total = 0.0
        for share in mine:
            # A process with no rows must still take part in the exchange of gradients.
            part = {name: x[share if len(share) else [0]].to(accelerator.device) for name, x in lesson.items()}
            with nullcontext() if share is mine[-1] else accelerator.no_sync(self._learner):
                with autocast(self._settings.precision, accelerator.device):
                    loss = self._learner(part).sum() * (accelerator.num_processes / rows if len(share) else 0)
                accelerator.backward(loss)
            total += loss.item()
        self._update()
        return total

    @torch.no_grad()
    def _update(self) -> None:
        for weight, zeros in self._zeros:
            if weight.grad is not None:
                weight.grad.masked_fill_(zeros, 0)
        for name, axes in self._axes.items():
            if (gradient := self._weights[name].grad) is not None:
                self._moved[name].grad = rotated(gradient, axes)
        norm = self._accelerator.clip_grad_norm_(self._moved.values(), 1.0)
        if self._accelerator.scaler is None and not norm.isfinite():
            raise CompressError("Training diverged: the loss is no longer a number. Lower the learning rate.")
        self.steps += 1
        for group in self._optimizer.param_groups:
            group["lr"] = group["gain"] * self._rate * min(self.steps / WARM_UP_STEPS, 1)
        self._optimizer.step()
        self._learner.zero_grad()
        for name, axes in self._axes.items():
            self._weights[name].add_(rotated(self._moved[name], axes, back=True))
            self._moved[name].zero_()
        for weight, zeros in self._zeros:
            weight.masked_fill_(zeros, 0)
        for name, weight in self._weights.items():
            self._average[name].lerp_(weight, max(1 / AVERAGED_STEPS, 4 / (self.steps + 3)))

    def averaged_student(self) -> dict[str, Tensor]:
        average = self._average.items()
        return {name.removeprefix("student."): w.cpu() for name, w in average if name.startswith("student.")}

    def state(self) -> dict[str, Tensor]:
        state = {"steps": torch.tensor(self.steps)}
        for name, weight in self._weights.items():
            state |= {f"weight.{name}": weight.detach(), f"average.{name}": self._average[name]}
            # A block that nothing reads has no gradient, and so no state.
            moments = self._optimizer.state[self._moved[name]]
            state |= {f"{key}.{name}": moments.get(key, 0 * weight.detach()) for key in _ADAM_STATE}
        return state

    @torch.no_grad()
    def _restore(self, optimizer: torch.optim.Optimizer, saved: dict[str, Tensor]) -> None:
        self.steps = int(saved["steps"])
        for name, weight in self._weights.items():
            weight.copy_(saved[f"weight.{name}"])
            self._average[name].copy_(saved[f"average.{name}"])
            moments = {key: saved[f"{key}.{name}"].to(weight, copy=True) for key in _ADAM_STATE}
            optimizer.state[self._moved[name]] = moments | {"step": weight.new_tensor(self.steps)}

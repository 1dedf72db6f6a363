import numpy as np
import torch
import toys

from compress.data.examples import Examples
from compress.distillation.augmentation import Augmenter, batch_of
from compress.distillation.choosing import Chooser
from compress.distillation.rotation import principal_axes, rotated
from compress.model.architecture import LayerSize
from compress.model.transformer import Transformer


def some_rows(checkpoint, tokens):
    return Augmenter(checkpoint, Examples([row["text"] for row in toys.rows(200, 1)])).rows(tokens, 0)


def test_a_small_student_chooses_the_rows_that_it_is_unsure_of(checkpoint):
    student, rows = checkpoint.model, some_rows(checkpoint, 6000)
    larger = Transformer(student.architecture.model_copy(update={"layers": (LayerSize(heads=4, ffn=4096),) * 2}))
    chosen = Chooser(student, larger, lambda batch: batch).choose(rows, np.random.default_rng(0))
    assert len(chosen) == len(rows) // 5
    doubt_of_all, doubt_of_chosen = (1 - student(**batch_of(x)).softmax(-1).amax(-1).mean() for x in (rows, chosen))
    assert doubt_of_chosen > 1.5 * doubt_of_all
    assert Chooser(student, student, lambda batch: batch).choose(rows, np.random.default_rng(0)) == rows


def test_rotating_a_gradient_back_restores_it(checkpoint):
    for name, axes in principal_axes(checkpoint.model, [batch_of(some_rows(checkpoint, 500))]).items():
        weight = checkpoint.model.get_parameter(f"{name}.weight")
        assert not torch.allclose(rotated(weight, axes), weight, atol=1e-3)
        torch.testing.assert_close(rotated(rotated(weight, axes), axes, back=True), weight, atol=1e-4, rtol=0)

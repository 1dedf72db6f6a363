import pytest
import torch
import toys
import transformers

import compress

QUICK = {"steps": 60, "learning_rate": 2e-3, "batch_tokens": 512}


def test_a_shape_gives_those_sizes_and_learns_with_every_loss(model, train, dev, tmp_path):
    losses = {"attention_weight": 1, "label_weight": 0.5, "temperature": 3}
    shape = "layers=2,hidden=24,heads=3,ffn=50"
    student = compress.distill(model, train, student=shape, eval=dev, out=tmp_path / "out", **QUICK, **losses)
    assert (student.model.hidden, student.model.layers) == (24, [{"heads": 3, "ffn": 50}] * 2)
    assert student.comparison.agreement > 95


def test_the_default_student_is_the_pruned_teacher_and_needs_no_labels(model, dev, tmp_path):
    texts = [row["text"] for row in toys.rows(300, 5)]
    student = compress.distill(model, texts, eval=dev, out=tmp_path / "out", **QUICK)
    assert student.model.hidden == 32
    assert student.comparison.agreement > 95


def test_a_student_with_another_width_and_tokenizer_learns_from_nothing(model, train, dev, tmp_path):
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=len(toys.VOCABULARY), dim=32, n_layers=2, n_heads=2, hidden_dim=64
    )
    config.initializer_range = 0.1
    other = toys.save(transformers.DistilBertModel(config), tmp_path / "other", toys.VOCABULARY[::-1])
    student = compress.distill(model, train, student=other, eval=dev, out=tmp_path / "out", **QUICK | {"steps": 150})
    assert student.comparison.agreement > 85


def test_a_diverging_loss_is_an_error_and_writes_nothing(model, train, tmp_path):
    with pytest.raises(compress.CompressError, match="diverged"):
        compress.distill(model, train, student="layers=1", steps=20, learning_rate=1e30, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()

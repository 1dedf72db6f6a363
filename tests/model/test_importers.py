import pytest
import torch
import toys

import compress
from compress.importers.conversion import convert


def expected_of(source, batch):
    outputs = source(**batch)
    if "start_logits" in outputs:
        return torch.stack([outputs.start_logits, outputs.end_logits], -1)
    if "logits" in outputs:
        return outputs.logits
    mask = batch["attention_mask"][:, :, None]
    return (outputs.last_hidden_state * mask).sum(1) / mask.sum(1)


@pytest.mark.parametrize("family", toys.FAMILIES)
@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification", "QuestionAnswering", "MaskedLM", ""])
def test_ours_equals_transformers(family, head):
    source = toys.random_model(family, head=head).requires_grad_(False)
    ours = convert(source, toys.tokenizer(), family).model
    for shape in [(1, 1), (5, 37), (2, 512)]:
        batch = toys.random_batch(*shape)
        if not ours.architecture.segments:
            del batch["token_type_ids"]
        last = batch["attention_mask"].sum(1, keepdim=True) - 1
        found, expected = ours(**batch, focus=last), expected_of(source, batch)
        if head == "MaskedLM":
            expected = expected[torch.arange(len(last)), last[:, 0]]
        real = batch["attention_mask"].bool() if found.ndim == 3 else ...
        torch.testing.assert_close(found[real], expected[real], atol=5e-5, rtol=0)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("deberta-v2", {"share_att_key": False, "position_biased_input": True, "type_vocab_size": 2}),
        ("deberta-v2", {"position_buckets": -1, "max_relative_positions": 10, "pos_att_type": ["c2p"]}),
        ("deberta-v2", {"relative_attention": False, "position_biased_input": True}),
        ("modernbert", {"classifier_pooling": "mean", "attention_bias": True, "mlp_bias": True, "norm_bias": True}),
        ("electra", {"embedding_size": 64}),
    ],
)
def test_a_familys_switches_are_followed(family, changes):
    source, batch = toys.random_model(family, **changes), toys.random_batch(3, 200)
    del batch["token_type_ids"]
    ours = convert(source, toys.tokenizer(), family).model
    torch.testing.assert_close(ours(**batch), source(**batch).logits, atol=5e-5, rtol=0)


def test_a_model_that_computes_something_else_is_refused():
    with pytest.raises(compress.InputError, match="logits differ"):
        convert(toys.random_model(is_decoder=True), toys.tokenizer(), "causal")


def test_a_model_with_a_nan_is_refused():
    source = toys.random_model()
    source.classifier.bias.data[0] = torch.nan
    with pytest.raises(compress.InputError, match="NaN"):
        convert(source, toys.tokenizer(), "broken")


def test_a_half_precision_model_in_training_is_left_as_it_was():
    source = toys.random_model().bfloat16().train()
    assert convert(source, toys.tokenizer(), "live").model.head.output.weight.dtype == torch.float32
    assert source.training
    assert source.dtype == torch.bfloat16

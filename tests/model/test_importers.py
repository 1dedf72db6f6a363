import pytest
import torch
import toys

import compress
from compress.importers.conversion import convert


@pytest.mark.parametrize("family", ["bert", "distilbert"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 37), (2, 512)])
def test_ours_equals_transformers(family, shape):
    source, batch = toys.random_model(family), toys.random_batch(*shape)
    ours = convert(source, toys.tokenizer(), family).model
    if family == "distilbert":
        del batch["token_type_ids"]
    torch.testing.assert_close(ours(**batch), source(**batch).logits, atol=1e-5, rtol=0)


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

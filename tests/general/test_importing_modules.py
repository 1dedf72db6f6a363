"""Hand-written modules become our Transformer, and are then called as they were."""

import numpy as np
import pytest
import torch
from general.handwritten import (
    END,
    START,
    WORDS,
    ByItsOwnMask,
    ByLengths,
    Scratch,
    SmallGpt,
    Stock,
    StockWriter,
    Translator,
    padded,
    rotary,
    shaken,
    to_translate,
)
from torch import nn
from torch.nn import functional

from compress import InputError
from compress.sources import Source


def stock(ids, real):
    return {"tokens": ids, "is_padding": ~real}


def scratch(ids, real):
    return {"x": ids, "mask": real[:, None, None].long()}


def first(x, real):
    return x[:, 0]


CASES = {
    "mean": (Stock, stock, "text-classification"),
    "post-norm with a final norm": (lambda: Stock(first, norm=True, activation="gelu"), stock, "text-classification"),
    "pre-norm with no final norm": (lambda: Stock(outputs=1, norm_first=True, bias=False), stock, "regression"),
    "tokens first, and an added mask": (
        lambda: Stock(lambda x, real: x.masked_fill(~real[..., None], -1e9).amax(1), batch_first=False),
        lambda ids, real: {"tokens": ids.T, "is_padding": real.float().log()},
        "text-classification",
    ),
    "one sigmoid": (lambda: Stock(outputs=1, ending=lambda x: x.sigmoid()[:, 0]), stock, "text-classification"),
    "several sigmoids": (lambda: Stock(ending=torch.sigmoid), stock, "multi-label-classification"),
    "vectors": (lambda: Stock(outputs=0, ending=functional.normalize), stock, "embeddings"),
    "tags": (lambda: Stock(lambda x, real: x, norm_first=True, norm=True), stock, "token-classification"),
    "lengths": (
        lambda: ByLengths(lambda x, real: x[torch.arange(len(x)), real.sum(1) - 1]),
        lambda ids, real: {"tokens": ids, "lengths": real.sum(1)},
        "text-classification",
    ),
    "its own mask": (ByItsOwnMask, lambda ids, real: {"tokens": ids}, "text-classification"),
    "from scratch": (Scratch, scratch, "text-classification"),
    "a stock writer": (
        StockWriter,
        lambda ids, real: {"src": ids.T, "src_mask": nn.Transformer.generate_square_subsequent_mask(ids.shape[1])},
        "text-generation",
    ),
    "a small GPT": (SmallGpt, lambda ids, real: {"idx": ids}, "text-generation"),
    "rotary positions": (lambda: SmallGpt(rotary), lambda ids, real: {"idx": ids}, "text-generation"),
}


def imported(module, example, **options):
    return Source(module, example_inputs=example, **options).checkpoint


@pytest.mark.parametrize("case", CASES)
def test_an_import_matches_its_module_on_padded_batches_of_other_shapes(case):
    make, inputs_for, task = CASES[case]
    module = shaken(make())
    # A square example without padding tells neither the batch's axis nor the mask's polarity.
    ids = padded(1, 25)[0].view(5, 5)
    ours = imported(module, tuple(inputs_for(ids, torch.ones(5, 5, dtype=torch.bool)).values())).predictor()
    assert ours.task == task
    for shape in ((1, 1), (4, 29)):
        ids, real = padded(*shape, seed=1)
        inputs = inputs_for(ids, real)
        expected = module(**inputs)
        name, expected = next(iter(expected.items())) if isinstance(expected, dict) else ("output", expected)
        name, expected = ("output_0", expected[0]) if isinstance(expected, tuple) else (name, expected)
        found = ours.run({name: x.numpy() for name, x in inputs.items()})[name]
        assert found.shape == expected.shape
        compared = real if task == "token-classification" else ...
        np.testing.assert_allclose(torch.tensor(found)[compared], expected.detach()[compared], atol=2e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("norm_first", [False, True])
def test_an_encoder_decoder_matches_its_module_and_writes_as_it_would(norm_first):
    module = shaken(Translator(norm_first=norm_first))
    ours, inputs = imported(module, to_translate(3, 8, 6)).predictor(), to_translate(4, 11, 27, seed=5)
    found, real = ours.run({name: x.numpy() for name, x in inputs.items()})["output"], ~inputs["tgt_padding"].T
    np.testing.assert_allclose(found[real], module(**inputs).detach()[real], atol=5e-4)
    source = inputs["src"][:, :1]
    written = ours(" ".join(map(str, source.flatten().tolist())), max_new_tokens=5).ids
    target = torch.tensor([[START, *written[:-1]]]).T
    later = nn.Transformer.generate_square_subsequent_mask(len(target))
    assert module(source, target, later, None, None, None).argmax(-1).flatten().tolist() == written
    assert ours.settings["decoding"] == {"eos_token_id": END}
    with pytest.raises(InputError, match="each from the start token to the end token"):
        imported(module, to_translate(3, 8, 6) | {"trg": padded(3, 6)[0].T})


def test_a_mask_of_zeros_in_the_example_does_not_decide_the_polarity():
    ids, real = padded(3, 9)
    forward = imported(shaken(Scratch()), scratch(ids, torch.zeros_like(real))).interface.settings["forward"]
    assert (forward["tokens"]["mask"], forward["tokens"]["real"], forward["tokens"]["longest"]) == ("mask", 1, 40)


def test_a_padding_id_is_found_though_the_example_has_none():
    class Odd(Stock):
        def forward(self, tokens):
            return super().forward(tokens, tokens == 37)

    ours = imported(shaken(Odd()), torch.tensor([[5, 6, 7]])).predictor()
    assert ours("5 6 37 37") == ours("5 6") != ours("5 6 36")


def slopes(length):
    return -(torch.arange(length)[:, None] - torch.arange(length)).abs().float()


def window(length):
    return -1e9 * (slopes(length) < -30)


@pytest.mark.parametrize(
    ("make", "inputs_for", "reason"),
    [
        (lambda: Stock(lambda x, real: x.mean(1)), stock, "padding changes its answer"),
        (lambda: Stock(lambda x, real: x[:, 1]), stock, "its output is not that of its layers and its head"),
        (lambda: Stock(activation=functional.elu), stock, "the activation before encoder.layers.0.linear2"),
        (lambda: Scratch(slopes), scratch, "what leads to layers.0.o is not plain softmax attention"),
        (lambda: Scratch(window), scratch, "on a row of 40 tokens"),
        (lambda: nn.Sequential(nn.Embedding(WORDS, 8), nn.Linear(8, 8)), lambda ids, real: ids, "no attention block"),
        (lambda: Stock().double(), stock, "its weights are torch.float64"),
        (lambda: nn.Linear(9, 2), lambda ids, real: ids.float(), "none of its inputs is a matrix of token ids"),
    ],
)
def test_a_module_that_computes_something_else_is_refused(make, inputs_for, reason):
    with pytest.raises(InputError, match=f"{reason}.*export, quantize, bench and check take"):
        imported(shaken(make()), inputs_for(*padded(3, 9)))


def test_calls_that_would_be_answered_wrongly_are_refused():
    ids, real = padded(3, 9)
    ours = imported(shaken(Stock()), stock(ids, real)).predictor()
    for inputs, message in (
        (stock(ids, real.flip(1)), "real tokens first"),
        (stock(ids + WORDS, real), "token ids from 0 to 49"),
        (stock(*padded(1, 600)), "longer than the 512 tokens"),
        (stock(ids, real[:2]), "'is_padding' is not of the size"),
        ({"input_ids": ids}, "'tokens' is missing"),
    ):
        with pytest.raises(ValueError, match=message):
            ours.run(inputs)

"""Real weights, beside transformers."""

import pytest
import torch
import transformers

import compress
import edge_runtime

pytestmark = pytest.mark.slow

TEXTS = ["The house is small.", "Dvořák's café opened in 1901, and it has never closed since.", "Why?"]


@pytest.mark.parametrize(
    ("name", "prefix"), [("google-t5/t5-small", "translate English to German: "), ("distilbert/distilgpt2", "")]
)
def test_a_float_bundle_writes_the_same_tokens_and_int8_chooses_alike(name, prefix, tmp_path):
    kind = transformers.AutoModelForSeq2SeqLM if prefix else transformers.AutoModelForCausalLM
    theirs, tokenizer = (
        kind.from_pretrained(name, dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    bundle = compress.export(name, prefix=prefix, out=tmp_path / "float").path
    for beams in (1, 4):
        for text, ours in zip(TEXTS, edge_runtime.load(bundle)(TEXTS, num_beams=beams, max_new_tokens=24)):
            inputs = tokenizer(prefix + text, return_tensors="pt")
            written = theirs.generate(**inputs, num_beams=beams, max_new_tokens=24)[0].tolist()
            assert ours.ids == written[1 if prefix else inputs.input_ids.shape[1] :]
    assert compress.quantize(bundle, out=tmp_path / "int8").comparison.estimated_drop < 0.2

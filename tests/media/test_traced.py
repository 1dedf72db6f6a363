"""Models of text whose families are not imported."""

import numpy as np
import pytest
import torch
import toys
import transformers

import compress
import edge_runtime

SMALL = {"num_hidden_layers": 1, "max_position_embeddings": 128}
CHUNKED = {"local_attn_chunk_length": 8, "lsh_attn_chunk_length": 8, "num_buckets": [2, 4], "num_hashes": 2}
FAMILIES = {
    "longformer": SMALL | {"attention_window": 8, "max_position_embeddings": 130, "pad_token_id": 1},
    "big_bird": SMALL | {"block_size": 4, "num_random_blocks": 2, "num_hidden_layers": 2},
    "reformer": SMALL
    | CHUNKED
    | {"attn_layers": ["local", "lsh"], "axial_pos_shape": [8, 16], "axial_pos_embds_dim": [32, 32], "hash_seed": 3}
    | {"num_hidden_layers": 2, "attention_head_size": 16, "feed_forward_size": 128},
    "nystromformer": SMALL,
    "roformer": SMALL,
}
TEXTS = [" ".join(toys.PLAIN[words : 2 * words]) for words in (1, 6, 14, 34, 35, 62, 91, 200)]


def unimported(family, folder, **changes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(toys.FAMILIES, family, FAMILIES[family])
        return toys.save(toys.random_model(family, **changes), folder)


def their_logits(folder, text, head="SequenceClassification"):
    """From a fresh model, as BigBird changes its attention for good after a short text."""
    model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(folder)
    inputs = toys.tokenizer()(text, truncation=True, max_length=128, return_tensors="pt", return_token_type_ids=False)
    return model(**inputs).logits[0].detach()


@pytest.mark.slow
@pytest.mark.parametrize("family", ["longformer", "big_bird", "reformer", "nystromformer"])
def test_a_classifier_answers_as_its_source_at_every_length(family, tmp_path):
    folder = unimported(family, tmp_path / "model")
    answers = edge_runtime.load(compress.export(folder, out=tmp_path / "bundle").path)(TEXTS)
    for text, answer in zip(TEXTS, answers):
        score, best = their_logits(folder, text).softmax(0).max(0)
        assert (answer["label"], answer["score"]) == (toys.LABELS[best], pytest.approx(score.item(), abs=1e-5))
    assert [answer.get("truncated", False) for answer in answers] == [False] * 7 + [True]
    quantized = compress.quantize(tmp_path / "bundle", out=tmp_path / "int8")
    assert quantized.comparison.estimated_drop < 1
    # Rounding moves a random Reformer's tokens to other buckets, which the guard does not allow.
    assert quantized.model.precision == "int8-dynamic" or family == "reformer"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "task"),
    [
        ("longformer", "token-classification"),
        ("big_bird", "embeddings"),
        ("roformer", "question-answering"),
        ("roformer", "fill-mask"),
    ],
)
def test_other_tasks_keep_their_data_and_metric(family, task, tmp_path):
    folder, rows = unimported(family, tmp_path / "model", **toys.HEADS[task]), toys.task_rows(task, 12, 0)
    theirs, ours = (compress.eval(x, rows) for x in (folder, compress.export(folder, out=tmp_path / "bundle")))
    assert edge_runtime.load(tmp_path / "bundle").task == task
    assert (ours.metric, ours.score) == (theirs.metric, pytest.approx(theirs.score, abs=0.01))


def test_it_goes_through_the_verbs_that_do_not_train_and_the_others_say_so(cli, train, dev, tmp_path):
    folder = unimported("roformer", tmp_path / "model")
    assert cli("quantize", folder, "--out", "int8").code == 0
    assert cli("check", "int8", "--baseline", folder, "--data", dev, "--max-drop", 5).code == 0
    assert cli("predict", folder, "good1").out.split()[0] == cli("predict", "int8", "good1").out.split()[0]
    for verb in (["prune", "--ffn", 0.5], ["distill"], ["run"]):
        outcome = cli(verb[0], folder, "--data", train, "--out", "smaller", *verb[1:])
        assert (outcome.code, "quantize, eval, bench, check and predict take it" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_model_of_no_task_is_taken_as_tensors_and_a_live_one_is_left_alone(tmp_path):
    torch.manual_seed(0)
    config = transformers.ImageGPTConfig(vocab_size=33, n_positions=64, n_embd=64, n_layer=1, n_head=4)
    model = transformers.ImageGPTForCausalImageModeling(config).eval()
    ours, ids = edge_runtime.load(compress.export(model, out=tmp_path / "bundle").path), torch.randint(32, (3, 37))
    assert model.config.use_cache
    np.testing.assert_allclose(ours({"input_ids": ids.numpy()})["logits"], model(ids).logits.detach(), atol=1e-4)
    model.save_pretrained(tmp_path / "model")
    assert compress.quantize(tmp_path / "model", out=tmp_path / "int8").comparison.estimated_drop < 1


def test_a_writer_of_another_family_is_told_about_tensors(cli, tmp_path):
    transformers.GPTNeoXConfig(architectures=["GPTNeoXForCausalLM"]).save_pretrained(tmp_path / "model")
    outcome = cli("export", tmp_path / "model", "--out", "bundle")
    assert (outcome.code, "Add --task tensors" in outcome.err) == (2, True)

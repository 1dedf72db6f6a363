"""Hand-written modules through pruning, distillation and the search."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from general.handwritten import END, WORDS, ByItsOwnMask, Stock, StockWriter, Translator, padded, shaken, to_translate
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

import compress
import edge_runtime
from compress.data.examples import Columns
from compress.distillation.students import cut_to_shape
from compress.settings import Shape
from compress.sources import Source
from compress.tasks import task_of

EXAMPLES = Path(__file__).parents[2] / "recipes/modules"
IDS, REAL = padded(160, 12)
EXAMPLE = (IDS[:2], ~REAL[:2])
LABELS = torch.arange(len(IDS)) % 3
ROWS = [row[real].tolist() for row, real in zip(IDS, REAL)]


@pytest.fixture(scope="module")
def task():
    return task_of(Source(shaken(Stock()), example_inputs=EXAMPLE).checkpoint.interface)


def test_ids_read_alike_in_every_form(task, tmp_path):
    np.savez(tmp_path / "rows.npz", tokens=IDS, is_padding=~REAL, label=LABELS)
    listed = [{"tokens": row, "label": label} for row, label in zip(ROWS, LABELS.tolist())]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, listed)))
    (tmp_path / "rows.csv").write_text("ids,label\n" + "".join(f'"{x["tokens"]}",{x["label"]}\n' for x in listed))
    forms = [(IDS, ~REAL, LABELS), listed, list(zip(ROWS, LABELS)), TensorDataset(IDS, ~REAL, LABELS)]
    for data in ((IDS, ~REAL, LABELS[:, None].float()), *forms, *tmp_path.iterdir()):
        examples = task.read(data, Columns())
        assert [[*map(int, text.split())] for text in examples.texts] == ROWS
        assert examples.labels.tolist() == LABELS.tolist()
    assert task.read(ROWS, Columns()).labels is None
    assert len(task.read(Subset(forms[-1], [3, 5]), Columns())) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IDS, LABELS), "nothing says where their padding is"),
        ((IDS, REAL, LABELS), "row 0: Each row of 'tokens' must have its real tokens first"),
        ((IDS, ~REAL, LABELS[:5]), "the same number of rows"),
        ([[3, 4], [WORDS]], "row 1: 'tokens' must hold token ids from 0 to 49"),
        ([[0.5]], "one list of token ids"),
        (DataLoader(TensorDataset(IDS), 1), "one list of token ids"),
        (["a fine film"], "the model has no tokenizer"),
        ([{"x": [1]}], "call theirs 'tokens'"),
        (7, "not a int"),
    ],
)
def test_ids_that_cannot_be_read_are_refused(task, data, message):
    with pytest.raises(compress.InputError, match=message):
        task.read(data, Columns())


def test_a_module_is_narrowed_trained_bundled_and_checked(tmp_path):
    module, data = shaken(Stock(norm_first=True)), (IDS, ~REAL, LABELS)
    given = {"example_inputs": EXAMPLE, "labels": "a,b,c", "batch_tokens": 256}
    student = compress.distill(module, data, student="hidden=24,ffn=32", steps=10, out=tmp_path / "student", **given)
    assert student.comparison.agreement > 80
    assert {file.name for file in student.path.iterdir()} >= {"checkpoint.json", "model.safetensors"}
    bundle = compress.quantize(student, out=tmp_path / "bundle")
    model, expected = edge_runtime.load(bundle.path), module(IDS, ~REAL).detach().numpy()
    found = model.run({"tokens": IDS.numpy(), "is_padding": ~REAL.numpy()})["output"]
    assert 0 < np.square(found - expected).mean() < 0.2 * expected.var(0).mean()
    assert model(" ".join(map(str, ROWS[0])))["label"] == "abc"[found[0].argmax()]
    with pytest.raises(compress.InputError, match="Input 0: the model has no tokenizer"):
        compress.predict(bundle, "a fine film")
    checked = compress.check(bundle, module, data, example_inputs=EXAMPLE)
    assert checked.comparison.agreement == pytest.approx(100 * (found.argmax(1) == expected.argmax(1)).mean(), abs=1)


def test_rows_of_ids_for_a_module_that_is_taken_as_it_is_get_advice():
    with pytest.raises(compress.InputError, match="For rows of ids, name the task"):
        compress.eval(Stock(), (IDS, ~REAL, LABELS), example_inputs=EXAMPLE)


def test_the_worked_examples_are_recognised(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    encoder, writer = import_module("encoder").Classifier(d_model=16), import_module("language_model").LanguageModel(16)
    assert Source(encoder, example_inputs=(IDS[:2], REAL[:2].long())).checkpoint.interface.task == "text-classification"
    assert Source(writer, example_inputs=IDS[:2].T).checkpoint.interface.task == "text-generation"


def test_what_would_renumber_the_ids_is_refused(tmp_path):
    with pytest.raises(compress.InputError, match="renumbers the tokens"):
        compress.prune(Stock(), ROWS, example_inputs=EXAMPLE, languages="en", out=tmp_path / "out")


def test_a_shallow_student_keeps_the_final_norm_beside_its_layer():
    teacher = Source(shaken(Stock(norm=True)), example_inputs=EXAMPLE).checkpoint.model
    student = cut_to_shape(teacher, Shape(layers=1), [{"input_ids": IDS, "attention_mask": REAL.long()}])
    assert [layer.heads for layer in student.architecture.layers] == [4, 0]
    assert student.blocks[-1].norm.weight.equal(teacher.blocks[-1].norm.weight)


def test_a_module_with_a_tokenizer_reads_text():
    tokenizer, module = toys.tokenizer(), ByItsOwnMask()
    module.words = nn.Embedding(len(tokenizer), module.words.embedding_dim)
    ours = Source(shaken(module), tokenizer, example_inputs=IDS[:2]).checkpoint.predictor()
    expected = module(tokenizer("good1 bad2", return_tensors="pt").input_ids).softmax(-1)
    assert ours("good1 bad2")["score"] == pytest.approx(expected.max().item(), abs=1e-5)
    with pytest.raises(compress.InputError, match="The tokenizer has"):
        _ = Source(Stock(), tokenizer, example_inputs=EXAMPLE).checkpoint


@pytest.mark.slow
def test_the_command_line_runs_a_search_on_a_factory(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from general.handwritten import *\n"
        "def build():\n"
        "    return shaken(ByItsOwnMask(norm=True)), padded(2, 12)[0]\n"
    )
    np.savez(tmp_path / "rows.npz", tokens=padded(600, 12)[0])
    outcome = cli("run", "mine.py:build", "--data", "rows.npz", "--max-drop", 50, "--budget", "20s", "--out", "out")
    assert outcome.code == 0, outcome.err
    assert edge_runtime.load(tmp_path / "out/bundle").run({"tokens": IDS.numpy()})["output"].shape == (len(IDS), 3)


@pytest.mark.slow
def test_a_language_model_is_pruned_on_running_ids_and_then_writes(tmp_path):
    module, running = shaken(StockWriter()), padded(1, 2000)[0][0]
    example = {"src": running[:40].view(20, 2), "src_mask": nn.Transformer.generate_square_subsequent_mask(20)}
    pruned = compress.prune(module, running, example_inputs=example, ffn=0.1, out=tmp_path / "pruned")
    assert pruned.comparison.metric == "perplexity"
    model = edge_runtime.load(compress.export(pruned, out=tmp_path / "bundle").path)
    found, expected = model.run({"src": example["src"].numpy()})["output"], module(**example).detach().numpy()
    assert 0 < np.square(found - expected).mean() < 0.1 * expected.var()
    prompt = " ".join(map(str, example["src"][:, 0].tolist()))
    assert model(prompt, max_new_tokens=1).ids == [found[-1, 0].argmax()]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_an_encoder_decoder_is_pruned_and_scored_on_pairs_of_ids(tmp_path):
    module, pairs, example = shaken(Translator()), to_translate(40, 12, 9), to_translate(3, 8, 6)
    data, given = (pairs["src"].T, pairs["src_padding"], pairs["trg"].T), {"example_inputs": example}
    references = task_of(Source(module, **given).checkpoint.interface).read(data, Columns()).labels
    assert references[-1] == (str(END),)
    pruned = compress.prune(module, data, ffn=0.1, max_new_tokens=8, out=tmp_path / "pruned", **given)
    assert pruned.comparison.metric in ("bleu", "rouge-l")
    model = edge_runtime.load(compress.quantize(pruned, out=tmp_path / "bundle").path)
    found, real = model.run({name: x.numpy() for name, x in example.items()})["output"], ~example["tgt_padding"].T
    expected = module(**example).detach().numpy()[real]
    assert 0 < np.square(found[real] - expected).mean() < 0.2 * expected.var()


@pytest.mark.slow
def test_a_keras_model_is_imported_and_exported(tmp_path):
    """In a process of its own, since Keras fixes its backend when it is imported."""
    script = """
import numpy as np, compress, edge_runtime, keras_encoder
from compress.distillation.students import cut_to_shape
from compress.settings import Shape
from compress.sources import Source
model, (tokens, _) = keras_encoder.make_model(32, 4, 48, 2), keras_encoder.make_data(5, np.random.default_rng(0))
exported = edge_runtime.load(compress.export(model, example_inputs=tokens[:2], out="fp32").path)
for ours in (exported, Source(model, example_inputs=tokens[:2]).checkpoint.predictor()):
    np.testing.assert_allclose(ours.run({"tokens": tokens})["output"], model.predict(tokens), atol=1e-5)
"""
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (EXAMPLES.parents[1], EXAMPLES)))}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | paths, check=True)

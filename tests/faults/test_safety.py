"""Opening a model, bundle, recipe or baseline runs none of its code, reads nothing outside it, and has limits."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from faults.mutations import with_weights_at

import edge_runtime
from edge_runtime.chat import render
from edge_runtime.manifest import checksum

PROGRAM = "open('ran', 'w')\n"


def edit(path, **fields):
    path = Path(path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields))


class Pickled:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.fixture
def folder(stored, model):
    yield shutil.copytree(model, Path("model"))
    assert not Path("ran").exists()


def test_a_pickle_is_not_run(failing, folder):
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Pickled()}, folder / "pytorch_model.bin")
    assert "Cannot load" in failing(2, "inspect", folder)


def test_a_models_own_code_is_not_run(cli, failing, folder):
    (folder / "own.py").write_text(PROGRAM)
    edit(folder / "config.json", auto_map={"AutoConfig": "own.A", "AutoModelForSequenceClassification": "own.B"})
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.C", None]})
    assert cli("inspect", folder).code == 0
    edit(folder / "config.json", model_type="own")
    assert "custom code" in failing(2, "inspect", folder)


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("config.json", {"attn_implementation": "someone/kernel"}, "would fetch and run code"),
        ("config.json", {"text_config": {"attn_implementation": "someone/kernel"}}, "would fetch and run code"),
        ("config.json", {"num_hidden_layers": 10**9}, "The limit is 1,024"),
        ("config.json", {"num_labels": 10**10}, "The limit is"),
        ("config.json", {"transformers_weights": "../checkpoint/model.safetensors"}, "inside the model directory"),
        ("tokenizer_config.json", {"vocab": "./recipe.yaml"}, "from elsewhere"),
        ("tokenizer_config.json", {"init_inputs": ["./recipe.yaml"]}, "from elsewhere"),
        ("tokenizer_config.json", {"fast_tokenizer_files": ["../tokenizer.1.0.json"]}, "from elsewhere"),
    ],
)
def test_settings_that_reach_out_or_never_end(failing, folder, file, fields, message):
    edit(folder / file, **fields)
    assert message in failing(2, "inspect", folder)


def test_a_checkpoint_of_endless_layers_is_refused_before_any_is_built(failing, monkeypatch, stored):
    monkeypatch.setattr("compress.model.checkpoint.build", lambda *_: pytest.fail("It began to build."))
    sizes = json.loads(Path("checkpoint/checkpoint.json").read_bytes())["architecture"]
    edit("checkpoint/checkpoint.json", architecture=sizes | {"layers": sizes["layers"] * 1025})
    assert "is damaged" in failing(2, "inspect", "checkpoint")


def test_shards_stay_in_the_folder(failing, folder):
    (folder / "model.safetensors").rename("outside.safetensors")
    index = {"metadata": {}, "weight_map": {"classifier.weight": "../outside.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "Cannot load" in failing(2, "inspect", folder)


@pytest.mark.parametrize("name", ["model", "checkpoint", "bundle"])
def test_a_link_out_is_refused_but_a_cache_of_links_opens(cli, failing, folder, name):
    Path("blobs").mkdir()
    Path("cached").mkdir()
    for path in Path(name).iterdir():
        Path("cached", path.name).symlink_to(Path(shutil.copy(path, f"blobs/{checksum(path)}")).resolve())
    assert cli("predict", "cached", "good1").code == 0
    Path(name, "tokenizer.json").symlink_to(Path(name, "tokenizer.json").rename("private").resolve())
    assert "outside the" in failing(2, "predict", name, "good1")


def test_a_manifest_names_no_file_outside(failing, stored):
    checksums = json.loads(Path("bundle/manifest.json").read_bytes())["checksums"]
    edit("bundle/manifest.json", checksums=checksums | {"../recipe.yaml": checksum(Path("recipe.yaml"))})
    assert "lacks ../recipe.yaml" in failing(2, "predict", "bundle", "good1")


@pytest.mark.parametrize("location", ["../outside.bin", "{here}/outside.bin", "link.bin", "up/outside.bin"])
def test_a_graph_reads_no_weights_from_outside(failing, stored, location):
    with_weights_at(location.format(here=stored), Path("bundle").rename("whole"), Path("bundle"))
    Path("bundle/link.bin").symlink_to(stored / "outside.bin")
    Path("bundle/up").symlink_to(stored)
    with pytest.raises(edge_runtime.BundleError):
        edge_runtime.load("bundle")
    failing(2, "quantize", "bundle", "--out", "out")
    failing(2, "quantize", "bundle/model.onnx", "--out", "out")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("model: !!python/object/apply:builtins.open [ran, w]", "not valid YAML"),
        ("model: own.py:make", "--set model="),
        ("model: scripted", "--set model="),
        ("model: checkpoint\nstages: [{stage: student, model: 'own.py:make'}]", "names a program"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "past the limit"),
        ("a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)), "limit"),
        ("stages: &itself [*itself]", "past the limit"),
        ("stages: " + "[" * 100_000, "past the limit"),
        ("#" * 2**21, "over the limit of 1 MiB"),
        ("seed: 2020-99-99", "not valid YAML"),
        ("model: " + "m" * 5000, "File name too long"),
    ],
    ids=lambda value: value[:24],
)
def test_a_recipe_is_only_data(failing, folder, dev, recipe, message):
    Path("own.py").write_text(PROGRAM)
    Path("scripted").mkdir()
    Path("scripted/export.json").write_text('{"format": "compress-torchscript"}')
    Path("recipe.yaml").write_text(recipe)
    assert message in failing(2, "run", "recipe.yaml", "--data", dev, "--out", "out")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("bundle/manifest.json", "inspect bundle"),
        ("checkpoint/checkpoint.json", "inspect checkpoint"),
        ("model/config.json", "inspect model"),
        ("baseline.json", "check bundle --baseline baseline.json --data {dev}"),
        ("report.json", "report report.json --out page.html"),
    ],
)
def test_json_past_the_limits(failing, folder, dev, file, command):
    Path(file).write_text("[" * 100_000)
    assert "Stack overflow" in failing(2, *command.format(dev=dev).split())
    with Path(file).open("wb") as sparse:
        sparse.truncate(2**31)
    assert "over the limit" in failing(2, *command.format(dev=dev).split())


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' * 10**11 }}",
        "{{ 9 ** (9 ** 12) }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{% include 'recipe.yaml' %}",
        "{{ 1 / 0 }}",
    ],
)
def test_a_chat_template_that_runs_away_is_stopped(template):
    with pytest.raises(ValueError, match="chat template failed"):
        render([{"role": "user", "content": "hello"}], {"chat_template": template, "special_tokens": {}})

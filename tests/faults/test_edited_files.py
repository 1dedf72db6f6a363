"""A file that was cut or edited either still works or is refused in one message. Set FUZZ_ROUNDS to try more edits."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
import toys
import yaml
from faults.mutations import seal, with_other_bytes, with_other_value

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 12))


def in_yaml(content, seed):
    return yaml.safe_dump(json.loads(with_other_value(json.dumps(yaml.safe_load(content)), seed))).encode()


@pytest.fixture
def rows(stored):
    made = toys.rows(100, seed=2)
    toys.write_tsv(Path("rows.tsv"), made)
    few = pd.DataFrame(made[:4])
    few.to_csv("few.csv")
    few.to_json("few.json", orient="split")
    few.to_json("few.jsonl", orient="records", lines=True)
    few.to_parquet("few.parquet")


@pytest.mark.parametrize(
    ("file", "edit", "command"),
    [
        ("bundle/manifest.json", with_other_value, "eval bundle --data few.csv"),
        ("bundle/tokenizer.json", with_other_value, "predict bundle good1"),
        ("bundle/model.onnx", with_other_bytes, "predict bundle good1"),
        ("writer/bundle/manifest.json", with_other_value, "predict writer/bundle bal --max-new-tokens 3"),
        ("checkpoint/checkpoint.json", with_other_value, "predict checkpoint good1"),
        ("checkpoint/model.safetensors", with_other_bytes, "predict checkpoint good1"),
        ("writer/checkpoint/checkpoint.json", with_other_value, "predict writer/checkpoint bal --max-new-tokens 3"),
        ("baseline.json", with_other_value, "check bundle --baseline baseline.json --data rows.tsv"),
        ("check.json", with_other_value, "report check.json --out page.html --overwrite"),
        ("recipe.yaml", in_yaml, "run recipe.yaml --out out"),
        ("recipe.yaml", with_other_bytes, "run recipe.yaml --out out"),
        ("few.json", with_other_value, "eval bundle --data few.json"),
        *((x, with_other_bytes, f"eval bundle --data {x}") for x in ("few.csv", "few.jsonl", "few.parquet")),
    ],
    ids=lambda value: getattr(value, "__name__", value).partition(" ")[0],
)
def test_no_edit_gives_an_unforeseen_error(cli, rows, file, edit, command):
    path, original, unforeseen, codes = Path(file), Path(file).read_bytes(), {}, set()
    for seed in range(ROUNDS):
        path.write_bytes(edit(original, seed))
        if path.parent.name == "bundle" and path.name != "manifest.json":
            seal(path.parent)
        outcome = cli(*command.split())
        codes.add(outcome.code)
        if outcome.code not in (0, 1, 2) and "NaN" not in outcome.err:
            unforeseen.setdefault(outcome.err.splitlines()[-1], seed)
    assert not unforeseen, unforeseen
    assert 2 in codes


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("bundle/tokenizer.json", '"special_tokens":{"[CLS]"', '"special_tokens":{"other"'),
        ("writer/bundle/manifest.json", '"decoding"', '"other"'),
        ("writer/checkpoint/checkpoint.json", '"start": [', f'"start": [{10**30},'),
    ],
)
def test_edits_that_once_got_through(failing, stored, file, old, new):
    path = Path(file)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    if path.name == "tokenizer.json":
        seal(path.parent)
    failing(2, "predict", path.parent, "good1")

import json
import subprocess
import sys

import pytest
import toys

import compress
from compress.model.building import copy, rebuild
from compress.model.checkpoint import load_checkpoint
from compress.pruning.statistics import measure
from compress.pruning.units import keep_units, rank


def test_uneven_and_empty_blocks_reload_in_a_new_process(checkpoint, tmp_path):
    model = copy(checkpoint.model)
    statistics = measure(model, [toys.random_batch(16, 20)])
    for block, entry, units in zip(model.blocks, statistics[1:], [3, 0, 0, 40, 1, 7]):
        keep_units(block, rank(block, entry).best(units), entry)
    uneven = checkpoint.with_model(rebuild(model))
    uneven.save(tmp_path)
    printed = subprocess.check_output([sys.executable, "-m", "compress", "predict", tmp_path, "good1 word2", "--json"])
    assert json.loads(printed)[0] == pytest.approx(uneven.predictor()("good1 word2"))
    assert [layer["heads"] for layer in compress.inspect(tmp_path).layers] == [3, 0, 1]


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "checkpoint.json"])
def test_a_truncated_file_is_named_as_damage(checkpoint, tmp_path, name):
    checkpoint.save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    with pytest.raises(compress.InputError, match="is damaged"):
        load_checkpoint(tmp_path)


def test_a_newer_format_is_refused_with_advice(checkpoint, tmp_path):
    checkpoint.save(tmp_path)
    (tmp_path / "checkpoint.json").write_text('{"format_version": 99}')
    with pytest.raises(compress.InputError, match="Upgrade"):
        load_checkpoint(tmp_path)

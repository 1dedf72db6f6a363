"""docs/support.md says what the code does."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import compress
import edge_runtime
from compress.importers.conversion import FAMILIES, IMPORTED, _can_do
from compress.importers.traced import TRACEABLE_FORMS
from compress.shipping import mobile_file
from compress.tasks import TASKS
from edge_runtime import bundle

ROOT = Path(__file__).parents[2]


def read_table(heading):
    section = (ROOT / "docs/support.md").read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    header, _, *rows = ([x.strip() for x in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\|.*", section))
    return [dict(zip(header, row, strict=True)) for row in rows]


def named(cell):
    return set(re.findall("`(.+?)`", cell))


def tasks_in(file, pattern):
    return set(re.findall(pattern, (ROOT / "edge_runtime" / file).read_text())) & TASKS.keys()


HOSTS = {
    "Python": set(bundle.TASKS),
    "TypeScript": tasks_in("typescript/src/bundle.ts", r'(?m)^  "?([\w-]+)"?: [A-Z]'),
    "C++": tasks_in("cpp/src/manifest.cpp", r'"([\w-]+)"'),
    "Phone file": set(mobile_file.TASKS),
}
BY_FAMILY, BY_TASK = read_table("Families"), read_table("Tasks by host")


def verdict(tasks, host):
    return "yes" if tasks <= HOSTS[host] else "some" if tasks & HOSTS[host] else "no"


def test_each_task_is_listed_once_with_the_hosts_that_run_it():
    assert sorted(task for row in BY_TASK for task in named(row["`--task`"])) == sorted(TASKS)
    for row in BY_TASK:
        assert {host: row[host] for host in HOSTS} == {host: verdict(named(row["`--task`"]), host) for host in HOSTS}


def test_every_family_that_has_code_of_its_own_is_listed():
    assert {*IMPORTED, *TRACEABLE_FORMS} <= {kind for row in BY_FAMILY for kind in named(row["`model_type`"])}


@pytest.mark.parametrize("row", BY_FAMILY, ids=lambda row: row["Family"])
def test_a_family_has_the_stages_and_hosts_that_its_row_says(row):
    tasks = {task for other in BY_TASK if other["Tasks"] == row["Tasks"] for task in named(other["`--task`"])}
    for host in HOSTS:
        assert row[host] == verdict(tasks, host) or (row[host] == "untried" and verdict(tasks, host) != "no")
    for kind in named(row["`model_type`"]):
        assert kind in transformers.CONFIG_MAPPING
        assert (kind in IMPORTED) == (row["Prune"] == "yes")
        if kind in FAMILIES:
            config = transformers.AutoConfig.for_model(kind)
            assert {task for task in TASKS if _can_do(FAMILIES[kind], config, task)} <= tasks


class LinearAttention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.output = torch.nn.Linear(32, 96), torch.nn.Linear(32, 32)

    def forward(self, x):
        q, k, v = self.project(x).unflatten(-1, (3, 4, 8)).unbind(2)
        q, k = (torch.nn.functional.elu(y) + 1 for y in (q, k))
        mixed = torch.einsum("bnhd,bhde->bnhe", q, torch.einsum("bnhd,bnhe->bhde", k, v))
        return x + self.output((mixed / (q * k.sum(1, keepdim=True)).sum(-1, keepdim=True)).flatten(2))


@pytest.mark.slow
def test_linear_attention_matches_at_other_shapes_and_is_not_pruned(tmp_path):
    torch.manual_seed(0)
    module, example, other = LinearAttention().eval(), torch.randn(2, 9, 32), torch.randn(1, 70, 32)
    exported = compress.export(module, example_inputs=example, out=tmp_path / "float").path
    found = edge_runtime.load(exported).run({"x": other.numpy()})["output"]
    np.testing.assert_allclose(found, module(other).detach(), atol=1e-5)
    assert compress.quantize(exported, [{"x": other}], out=tmp_path / "int8").model.precision == "int8-dynamic"
    with pytest.raises(compress.InputError, match="quantize"):
        compress.prune(module, [{"x": other}], example_inputs=example, ffn=0.5, out=tmp_path / "pruned")

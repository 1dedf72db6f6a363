import itertools
import logging
import sys
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import toys
from hypothesis import settings

import compress
from compress import progress
from compress.cli import main
from compress.devices.emulator_setup import set_up
from compress.search import job
from compress.sources import Source

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures, or a folder that they build in, run in one process."""
    for item in items:
        shares_a_folder = item.path.parent.name in ("web", "generation")
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name if shares_a_folder else item.path.stem))


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the real command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["compress", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    yield run
    logging.getLogger("compress").handlers.clear()


@pytest.fixture
def steady_clock(monkeypatch):
    """Each look at the clock takes a quarter of a second, so that a budget buys the same on any machine."""
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count(step=0.25).__next__))
    monkeypatch.setattr(job, "products_per_second", lambda *_: 1e12)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def model(shared):
    return toys.save(toys.trained_model(), shared / "model")


@pytest.fixture(scope="session")
def checkpoint(model):
    return Source(model).checkpoint


@pytest.fixture(scope="session")
def train(shared):
    return toys.write_tsv(shared / "train.tsv", toys.rows(400, seed=1))


@pytest.fixture(scope="session")
def dev(shared):
    return toys.write_tsv(shared / "dev.tsv", toys.rows(200, seed=2))


@pytest.fixture(scope="session")
def float_bundle(model, shared):
    return compress.export(model, out=shared / "float").path


@pytest.fixture(scope="session")
def bundle(float_bundle, shared):
    return compress.quantize(float_bundle, out=shared / "int8").path


@pytest.fixture(scope="session")
def emulator():
    return set_up()

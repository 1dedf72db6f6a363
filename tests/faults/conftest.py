import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

STORED = Path(__file__).parents[1] / "formats/version-3"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """A guard that gives way must not reach the real hub."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def stored(cli, tmp_path):
    """Put a tiny file of every format in the current folder."""
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def failing(cli):
    """Run a command that must end in one message, and return that."""

    def run(code, *arguments):
        outcome = cli(*arguments)
        assert (outcome.code, outcome.out, outcome.err.count("Error: ")) == (code, "", 1), outcome.err
        assert "COMPRESS_DEBUG" not in outcome.err, outcome.err
        assert outcome.err.splitlines()[-1].startswith("Error: "), outcome.err
        return outcome.err.splitlines()[-1]

    return run

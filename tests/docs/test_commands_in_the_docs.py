"""Each `compress` command in the manual parses, and most run as written, on tiny stand-ins for what they name."""

import itertools
import math
import re
import shlex
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from docs.stand_ins import STAND_INS

from compress import progress
from compress.cli import app
from compress.search.job import Job

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^(?:\.venv/bin/|(?:torchrun|accelerate) .* -m )?compress (.*)", re.MULTILINE)
# These are only parsed. The first need a device, a GPU or a download, and the others have no stand-in.
ELSEWHERE = re.compile(r"ssh://|pi\.json|emulat|cuda|--format web" + r"|whisper|detr|clip-vit|rows\.npz")


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in COMMAND.findall(block.replace("\\\n", ""))]


def each_page(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


def runnable(page):
    return [words for words in commands_in(page) if not ELSEWHERE.search(" ".join(words))]


@each_page(filter(commands_in, PAGES))
def test_every_command_parses(page):
    verbs = typer.main.get_command(app).commands
    for verb, *arguments in commands_in(page):
        assert verbs[verb].make_context(verb, list(itertools.takewhile(lambda word: word != ">", arguments))).params


@each_page(PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-").lower() for x in headings], f"{file}#{anchor}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return cache(lambda maker: maker(tmp_path_factory.mktemp("stand-in")))


@pytest.mark.slow
@each_page(filter(runnable, PAGES))
def test_every_command_runs(page, cli, made, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    # Each look at the clock takes so long that a budget of minutes is spent in seconds, and training is one step.
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count(step=40).__next__))
    distill = Job.distill
    monkeypatch.setattr(Job, "distill", lambda job, steps=None, until=math.inf, **_: distill(job, 1, until))
    for words in runnable(page):
        out = words[words.index("--out") + 1] if "--out" in words else None
        for name in (name for word in words for name in re.split("[=,:]", word)):
            if name in STAND_INS and name != out and not Path(name).exists():
                source = made(STAND_INS[name])
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if source.is_dir() else shutil.copy)(source, name)
        # A page's examples do not all follow from each other.
        if out is not None:
            shutil.rmtree(out, ignore_errors=True)
        ended = cli(*words)
        # A tiny model may well miss a goal.
        assert ended.code in ((0, 1) if words[0] in ("run", "check") else (0,)), f"{shlex.join(words)}\n{ended.err}"

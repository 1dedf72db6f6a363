"""A new project uses the tarball, with the commands and code of docs/web.md."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import edge_runtime

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[3]
PAGE = (CHECKOUT / "docs/web.md").read_text(encoding="utf-8")


def block(words):
    return next(code for code in re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL) if words in code)


def shell(script, folder):
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, text=True)


@pytest.fixture(scope="module")
def project(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    unbuilt = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(CHECKOUT / "edge_runtime/typescript", folder / "compress/edge_runtime/typescript", ignore=unbuilt)
    shell(block("npm pack"), folder / "compress")
    for place in ("bundle", "public/bundle"):
        shutil.copytree(bundle, folder / "app" / place)
    shell(f"npm init --yes\n{block('.tgz')}\nnpm install --ignore-scripts typescript vite", folder / "app")
    return folder / "app"


def test_in_node_with_types(project, bundle):
    (project / "main.mts").write_text(block('load("bundle"') + "// @ts-expect-error\nanswer.entity_group;\n")
    printed = shell("npx tsc --strict --module nodenext main.mts && node main.mjs", project)
    assert printed.split()[0] == edge_runtime.load(bundle)("a gripping film")["label"]


def test_in_a_worker_that_vite_built(project, bundle, browser, serve):
    (project / "vite.config.js").write_text(block("optimizeDeps"))
    (project / "worker.js").write_text(block("// worker.js"))
    (project / "index.html").write_text(f'<script type="module">{block("new Worker")}</script>')
    shell("npx vite build", project)
    page = browser.new_page()
    with page.expect_console_message(lambda message: message.type == "log" and "%" not in message.text) as printed:
        page.goto(serve(project / "dist"))
    assert printed.value.text.split()[0] == edge_runtime.load(bundle)("a gripping film")["label"]

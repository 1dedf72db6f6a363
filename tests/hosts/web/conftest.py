import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.web.serving import serving
from compress.shipping.web import PACKAGE


@pytest.fixture(scope="session")
def node():
    """Run the body of an async function, in which `load` and `input` are defined, and return what it returns."""
    if not (PACKAGE / "node_modules").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=PACKAGE, check=True)
    subprocess.run(["npm", "run", "--silent", "build"], cwd=PACKAGE, check=True)

    def run(body, **given):
        script = f"""
            import fs from "node:fs";
            import {{ load, BundleError }} from "compress-edge-runtime";
            import {{ replay }} from "{Path(__file__).with_name("replay.mjs").as_uri()}";
            const input = JSON.parse(fs.readFileSync(0, "utf8"));
            console.log(JSON.stringify(await (async () => {{ {body} }})()));
        """
        command, request = ["node", "--input-type=module", "--eval", script], json.dumps(given, default=str)
        return json.loads(subprocess.check_output(command, input=request, cwd=PACKAGE, text=True))

    return run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="session")
def serve():
    with ExitStack() as servers:
        yield lambda folder, isolated=False: servers.enter_context(serving(folder, isolated))


@pytest.fixture(scope="session")
def site(serve, tmp_path_factory):
    """Return the address at which a temporary file is served."""
    root = tmp_path_factory.getbasetemp()
    address = serve(root)
    return lambda path: f"{address}/{path.relative_to(root).as_posix()}"

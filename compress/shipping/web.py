"""A static folder for the web: a bundle, the TypeScript runtime as one script, and a demo page."""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import edge_runtime
from compress.errors import CompressError, InputError
from compress.exporting.bundles import Exported
from compress.progress import log
from compress.quantization.stage import quantize
from compress.quantization.targets import check_operators
from compress.settings import Quantize
from compress.tasks import task_of

PACKAGE = Path(edge_runtime.__file__).with_name("typescript")
DEMO = Path(__file__).with_name("demo")
RUNTIME_FILE, WASM_FILE, LICENSES_FILE = "edge-runtime.js", "ort-wasm-simd-threaded.wasm", "licenses.txt"


def write_web(exported: Exported, folder: Path) -> None:
    """A float model is quantized for WebAssembly, where INT8 is twice as fast. A quantized one is kept as it is."""
    if exported.interface.reads_files:
        raise InputError(f"The TypeScript runtime has only the tasks on text, and not {exported.interface.task}.")
    if exported.target == "cuda":
        raise InputError("This bundle is for a GPU. For the web, give the model that it was made from.")
    check_operators(exported.graph, "web")
    if any(node.op_type == "MatMulNBits" for node in exported.graph.graph.all_nodes()):
        log.warning("This bundle's kernels are slow on WebAssembly. For speed, export the model that it was made from.")
    write_runtime(folder)
    if exported.precision == "fp32":
        log.info("Quantizing to INT8 for the web")
        exported, _ = quantize(exported, task_of(exported.interface).own_examples(), Quantize(target="web"))
        if exported.precision == "fp32":
            log.warning("The web's INT8 kernels would move this model's outputs too far, so it stays in float.")
    exported.save(folder)
    for file in DEMO.iterdir():
        shutil.copyfile(file, folder / file.name)


def write_runtime(folder: Path) -> None:
    """Build the runtime from its sources, with the locked versions of what it needs."""
    if (npm := shutil.which("npm")) is None:
        raise InputError("--format web needs npm, to fetch ONNX Runtime's web build. Install Node.js 26 or newer.")
    log.info("Building the JavaScript runtime with npm")
    package = json.loads((PACKAGE / "package.json").read_bytes())
    package["devDependencies"] = {"esbuild": package["devDependencies"]["esbuild"]}
    with TemporaryDirectory() as name:
        work, modules = Path(name), Path(name, "node_modules")
        shutil.copytree(PACKAGE / "src", work / "src")
        shutil.copyfile(PACKAGE / "package-lock.json", work / "package-lock.json")
        (work / "package.json").write_text(json.dumps(package))
        _run(work, npm, "install", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit")
        options = ["--bundle", "--minify", "--format=esm", "--target=es2022", f"--outfile={RUNTIME_FILE}"]
        _run(work, npm, "exec", "--no", "--", "esbuild", "src/entries/browser.ts", *options)
        for file in (work / RUNTIME_FILE, modules / "onnxruntime-web/dist" / WASM_FILE):
            shutil.copyfile(file, folder / file.name)
        # ONNX Runtime has no such file, and its notice stays in the script.
        licenses = ((name, modules / name / "LICENSE") for name in package["dependencies"])
        notices = [f"{name}\n\n{file.read_text(encoding='utf-8')}" for name, file in licenses if file.exists()]
        (folder / LICENSES_FILE).write_text("\n\n".join(notices), encoding="utf-8")


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        gist = " ".join([line for line in done.stderr.splitlines() if not line.startswith("npm warn")][:3])
        raise CompressError(f"npm could not build the JavaScript runtime. It needs its registry the first time. {gist}")

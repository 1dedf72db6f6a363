"""Fetching QEMU, an ARM Python and the runtime's ARM wheels into a folder. It needs no root."""

import getpass
import json
import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from compress.devices.emulator import home
from compress.errors import CompressError, InputError
from compress.folders import EXPORT_FILE, stored_format
from compress.progress import log

MIRROR = "http://deb.debian.org/debian"
# Later releases link QEMU statically, and then it takes no plugin to count instructions with.
SUITE = "bookworm"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
FORMAT = "compress-emulator"


def set_up(mirror: str | None = None) -> Path:
    folder, wheels = home(), [f"{name}=={version(name)}" for name in ("onnxruntime", "tokenizers")]
    description = json.dumps({"format": FORMAT, "format_version": 1, "wheels": wheels})
    if stored_format(folder) == FORMAT and (folder / EXPORT_FILE).read_text() == description:
        return folder
    if stored_format(folder) != FORMAT and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files. Set COMPRESS_EMULATOR to a new folder.")
    if platform.machine() != "x86_64" or not (KEYRING.exists() and all(map(shutil.which, ("apt-get", "dpkg", "cc")))):
        raise InputError(
            "The emulator needs Debian or Ubuntu on x86-64, after: apt-get install debian-archive-keyring gcc"
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "emulator")
        unpack(mirror or MIRROR, "amd64", staged / "qemu", "qemu-user")
        unpack(mirror or MIRROR, "arm64", staged / "root", "python3.11", "libstdc++6")
        log.info("Fetching the ARM wheels")
        arm = ["--python-version=3.11", "--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64"]
        _run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--only-binary=:all:",
            *arm,
            "--target",
            staged / "site",
            "numpy",
            *wheels,
        )
        _run("cc", "-shared", "-fPIC", "-O2", "-o", staged / "counter.so", Path(__file__).with_name("counter.c"))
        (staged / EXPORT_FILE).write_text(description)
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    return folder


def unpack(mirror: str, architecture: str, folder: Path, *packages: str, suite: str = SUITE) -> None:
    """apt works on a state of its own here, so it checks signatures and leaves the system's packages alone."""
    log.info(f"Fetching {', '.join(packages)} for {architecture}")
    folder.mkdir(parents=True)
    with TemporaryDirectory(dir=folder.parent) as state:
        for name in ("lists/partial", "archives/partial"):
            Path(state, name).mkdir(parents=True)
        Path(state, "status").touch()
        Path(state, "sources.list").write_text(f"deb [arch={architecture} signed-by={KEYRING}] {mirror} {suite} main\n")
        settings = {
            **dict.fromkeys(("APT::Architecture", "APT::Architectures"), architecture),
            "APT::Sandbox::User": getpass.getuser(),
            "Dir::Etc::SourceList": f"{state}/sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": f"{state}/lists",
            "Dir::State::Status": f"{state}/status",
            "Dir::Cache": state,
            "Dir::Cache::Archives": f"{state}/archives",
        }
        apt = ["apt-get", "-qq", *(word for name, value in settings.items() for word in ("-o", f"{name}={value}"))]
        _run(*apt, "update", "--error-on=any")
        _run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
        for package in Path(state, "archives").glob("*.deb"):
            _run("dpkg", "--extract", package, folder)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["no reason was given"])[-1]
        raise CompressError(f"Setting up the emulator failed in {Path(command[0]).name}: {reason}")

"""Emulated CPUs. They give true answers and instruction counts, and times that mean nothing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from compress.choices import Emulated
from compress.devices import worker
from compress.devices.connection import BOOTSTRAP, Remote, connect
from compress.errors import InputError
from compress.settings import unknown
from edge_runtime.text import Text

COUNTED_ROWS = 8
_FEATURES = "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid"
ARM_CORES = {
    "cortex-a72": ("0xd08", _FEATURES),
    "cortex-a76": ("0xd0b", f"{_FEATURES} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"),
}
"""Each one's part number and features."""


def home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("COMPRESS_EMULATOR") or cache / "compress/emulator").resolve()


@contextmanager
def qemu_command(cpu: str) -> Iterator[list[str]]:
    """Yield what goes before a program's command line to run it on this CPU."""
    if cpu not in get_args(Emulated):
        raise InputError(f"--emulate: {unknown('CPU', cpu, list(get_args(Emulated)))}")
    folder = home()
    if not (folder / "counter.so").exists():
        raise InputError("The emulator is not set up. Run: compress emulator")
    libraries = [str(folder / "qemu" / prefix / "lib/x86_64-linux-gnu") for prefix in ("", "usr")]
    # With its own loader, QEMU needs nothing from this machine's distribution.
    loader = [f"{libraries[0]}/ld-linux-x86-64.so.2", "--library-path", ":".join(libraries)]
    with TemporaryDirectory() as root:
        if cpu in ARM_CORES:
            _fill_root(Path(root), folder / "root", cpu)
            yield [*loader, str(folder / "qemu/usr/bin/qemu-aarch64"), "-cpu", cpu, "-L", root]
        else:
            yield [*loader, str(folder / "qemu/usr/bin/qemu-x86_64"), "-cpu", "Haswell"]


@contextmanager
def emulating(cpu: str, counter_file: Path | None = None) -> Iterator[Remote]:
    folder, python = home(), [sys.executable]
    if cpu in ARM_CORES:
        counting = ["-plugin", f"{folder / 'counter.so'},out={counter_file}"] if counter_file else []
        python = ["-E", f"PYTHONPATH={folder / 'site'}", *counting, str(folder / "root/usr/bin/python3.11"), "-s"]
    with qemu_command(cpu) as qemu, connect(f"the emulated {cpu}", [*qemu, *python, "-c", BOOTSTRAP]) as device:
        yield device


def count_instructions(cpu: str, bundles: list[Path], texts: list[Text], options: dict[str, Any]) -> list[float | None]:
    """Return each bundle's mean for one text, in millions, if the CPU is an ARM one."""
    if cpu not in ARM_CORES:
        return [None] * len(bundles)
    with TemporaryDirectory() as scratch, emulating(cpu, counter := Path(scratch, "count")) as device:
        counts = [
            device.call(worker.count_instructions, str(bundle.resolve()), texts, options, str(counter))
            for bundle in bundles
        ]
    return [sum(each) / len(each) / 1e6 for each in counts]


def _fill_root(root: Path, system: Path, cpu: str) -> None:
    """ONNX Runtime picks its kernels by /proc/cpuinfo, for which this QEMU would show the host's."""
    for name in ("lib", "usr", "etc"):
        (root / name).symlink_to(system / name)
    part, features = ARM_CORES[cpu]
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
    (root / "proc").mkdir()
    cores = (
        f"processor\t: {number}\n{core}CPU part\t: {part}\nCPU revision\t: 1\n\n"
        for number in range(os.cpu_count() or 1)
    )
    (root / "proc/cpuinfo").write_text("".join(cores))

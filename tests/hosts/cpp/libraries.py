"""Gather what Debian 12 lacks for building the C++ host, in build/cpp-libraries/ARCHITECTURE.

ONNX Runtime's library comes from its wheels, and its header from a later Debian release.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime

from compress.devices.emulator_setup import MIRROR, set_up, unpack

LIBRARIES = Path(__file__).parents[3] / "build/cpp-libraries"


def gather():
    wheels = {"x86_64": Path(onnxruntime.__file__).parent, "aarch64": set_up() / "site/onnxruntime"}
    shutil.rmtree(LIBRARIES, ignore_errors=True)
    unpack(MIRROR, "arm64", LIBRARIES / "debian-arm64", "libutf8proc-dev", "libpcre2-dev", "libmbedtls-dev")
    with TemporaryDirectory(dir=LIBRARIES) as scratch:
        unpack(MIRROR, "amd64", debian := Path(scratch, "debian"), "libonnxruntime-dev", suite="trixie")
        for architecture, wheel in wheels.items():
            prefix = LIBRARIES / architecture
            shutil.copytree(debian / "usr/include/onnxruntime", prefix / "include")
            (prefix / "lib").mkdir()
            shutil.copy(next(wheel.glob("capi/libonnxruntime.so.*")), prefix / "lib/libonnxruntime.so.1")
            (prefix / "lib/libonnxruntime.so").symlink_to("libonnxruntime.so.1")
    # Only these are kept, so that the cross compiler goes on using its own C library.
    arm, prefix = LIBRARIES / "debian-arm64/usr", LIBRARIES / "aarch64"
    for name in ("utf8proc", "pcre2-32", "mbedcrypto"):
        shutil.copy(arm / f"lib/aarch64-linux-gnu/lib{name}.a", prefix / "lib")
    for header in ("utf8proc.h", "pcre2.h"):
        shutil.copy(arm / "include" / header, prefix / "include")
    shutil.copytree(arm / "include/mbedtls", prefix / "include/mbedtls")
    shutil.rmtree(arm.parent)


if __name__ == "__main__":
    gather()

"""A real device, reached with the user's own ssh, keys and configuration."""

import os
import re
import shlex
from contextlib import AbstractContextManager

from compress.devices.connection import BOOTSTRAP, Remote, connect
from compress.errors import InputError

_ADDRESS = re.compile(
    r"ssh://(?P<user>\w[\w.@+-]*@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ipv6>[\w:.%]+)\])(?::(?P<port>\d{1,5}))?(?P<python>/.*)?"
)
CONNECT_SECONDS = 20


def over_ssh(address: str) -> AbstractContextManager[Remote]:
    if not (parts := _ADDRESS.fullmatch(address)):
        raise InputError(
            f"--on takes an address such as ssh://pi@raspberrypi or ssh://pi:22/~/venv/bin/python, not '{address}'."
        )
    path = (parts["python"] or "").rstrip("/")
    python = "~/" + shlex.quote(path[3:]) if path.startswith("/~/") else shlex.quote(path or "python3")
    ssh = [*shlex.split(os.environ.get("COMPRESS_SSH", "ssh")), "-T", "-o", f"ConnectTimeout={CONNECT_SECONDS}"]
    port, host = ["-p", parts["port"]] if parts["port"] else [], parts["host"] or parts["ipv6"]
    return connect(host, [*ssh, *port, "--", f"{parts['user'] or ''}{host}", f"{python} -c {shlex.quote(BOOTSTRAP)}"])

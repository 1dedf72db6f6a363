from typing import Annotated

from typer import Option


def command(mirror: Annotated[str | None, Option(help="A Debian mirror.  [default: deb.debian.org]")] = None) -> None:
    """Download what --emulate needs."""
    from compress.devices.emulator_setup import set_up

    print(set_up(mirror))

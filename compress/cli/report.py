from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compress


def command(
    results: Annotated[list[Path], Argument(help="Runs' folders, and the JSON of check, bench and eval.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier report.")] = False,
) -> None:
    """Put results on one self-contained page."""
    print(compress.report(*results, out=out, overwrite=overwrite))

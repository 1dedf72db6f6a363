from pathlib import Path

from compress.errors import InputError
from compress.files import OutputFile, read_stored
from compress.folders import REPORT_FILE
from compress.reporting.page import MARK, Result, render
from compress.results import Benchmark, Check, Emulation, Evaluation, Report

KINDS = (Report, Check, Benchmark, Emulation, Evaluation)


def report(*results: str | Path | Result, out: str | Path, overwrite: bool = False) -> Path:
    """Write one page from runs' folders, and from what `check`, `bench` and `eval` returned or printed as JSON."""
    if not results:
        raise InputError("report needs a run's folder, or the JSON of check, bench or eval.")
    page = OutputFile(out, MARK, overwrite)
    page.write(render(*(result if isinstance(result, KINDS) else _read(Path(result)) for result in results)))
    return page.path


def _read(path: Path) -> Result:
    file = path / REPORT_FILE if path.is_dir() else path
    return read_stored(file, "result of run, check, bench or eval", *KINDS)  # type: ignore[return-value]

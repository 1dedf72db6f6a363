"""Usage: python -m benchmarks.peers NAME RESULTS. It calls NAME.NAME with the JSON on standard input."""

import json
import sys
from importlib import import_module
from pathlib import Path

_, name, results = sys.argv
function = getattr(import_module(f"benchmarks.peers.{name}"), name)
Path(results).write_text(json.dumps(function(**json.load(sys.stdin))))

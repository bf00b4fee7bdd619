"""The folders under `tests/cases/`: input files named like 001.traces.pb, and a `case.json` of queries and answers."""

import json
from pathlib import Path

_ROOT = Path(__file__).parents[1] / "cases"
CASES = {file.parent.relative_to(_ROOT).as_posix(): file.parent for file in sorted(_ROOT.rglob("case.json"))}


def input_files(case):
    return sorted(CASES[case].glob("[0-9]*"))


def checks(case):
    """Each has `sql`, the right `rows`, and `why`."""
    return json.loads((CASES[case] / "case.json").read_text("utf-8"))["checks"]

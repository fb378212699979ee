"""The facts of each bug. The faulty lines and the causes are model-labelled."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARED, TUNING, HELD_OUT = SETS = ("wrong-values", "tuning", "held-out")


@dataclass(frozen=True)
class Case:
    slug: str
    set: str
    test: str
    file: str
    """Relative to the project, or to the folder of installed packages."""
    lines: Sequence[int]
    """For an omission, the lines that run around the gap."""
    cause: str
    omission: bool
    requirements: Sequence[str] = ()
    language: str = "python"
    package: str = ""
    faulty: str = ""
    fixed: str = ""
    sources: Sequence[str] = ()
    """The paths that come from the faulty release. The rest, with the tests, comes from the fixed one."""


def shared_folder() -> Path:
    """The cases with tests written for them, which are kept outside the checkout."""
    return Path(os.environ.get("HALTPOINT_WRONG_VALUES") or HERE.parents[2] / "shared" / SHARED)


def load() -> list[Case]:
    cases = []
    for path in sorted(shared_folder().glob("*/case.json")):
        facts = json.loads(path.read_text(encoding="utf-8"))
        kept = {key: facts[key] for key in ("slug", "file", "lines", "cause", "omission", "requirements")}
        cases.append(Case(set=SHARED, test="test_bug.py::test_fails", **kept))
    for name in (TUNING, HELD_OUT):
        if (path := HERE / f"{name}.json").exists():
            cases += [Case(set=name, **facts) for facts in json.loads(path.read_text(encoding="utf-8"))]
    return cases

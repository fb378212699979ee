"""The parameters that say what to run or attach to, and the Target that they make."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.core.sources import project_files
from haltpoint.core.target import Target, relative
from haltpoint.tools.parameters import Bundle, Text, Words

GLOSSARY = {
    "program": "File to run",
    "module": "As in python -m",
    "test": "Test id, e.g. tests/test_a.py::test_b",
    "runtime": "Interpreter; default: the project's venv",
}


@dataclass(frozen=True)
class TargetParameters(Bundle):
    program: str | None = None
    module: str | None = None
    test: str | None = None
    args: Words | None = None
    cwd: str | None = None
    env: dict[str, str | None] | None = None
    stdin: Text | None = None
    runtime: str | None = None
    adapter: str | None = None
    adapter_args: dict[str, Any] | None = None

    def target(self) -> Target:
        only_one({"program": self.program, "module": self.module, "test": self.test})
        cwd = working_folder(self.cwd)
        return Target(
            cwd=cwd,
            program=existing_file(self.program, cwd) if self.program else None,
            module=self.module,
            test=self.test,
            args=tuple(self.args or ()),
            env=self.env or {},
            stdin=self.stdin,
            runtime=self.runtime,
            adapter=self.adapter,
            adapter_args=self.adapter_args or {},
        )


def only_one(choices: Mapping[str, object]) -> str:
    """The name of the one choice that was given."""
    given = [name for name, value in choices.items() if value is not None]
    if len(given) != 1:
        problem = f", not {' and '.join(given)}" if given else ""
        raise BadRequest(f"Pass one of {', '.join(choices)}{problem}.")
    return given[0]


def absolute(path: str, cwd: Path | str = "") -> Path:
    return Path(os.path.abspath(os.path.join(cwd, os.path.expanduser(path))))


def working_folder(cwd: str | None) -> Path:
    folder = absolute(cwd or ".")
    if not os.path.isdir(folder):
        raise BadRequest(f"The cwd {str(folder)[:300]} is not a folder. Pass the project's folder.")
    return folder


def existing_file(written: str, cwd: Path) -> Path:
    path = absolute(written, cwd)
    if os.path.exists(path):
        return path
    names = [relative(each, cwd) for each in project_files(cwd) if each.suffix == path.suffix][:2000]
    step = did_you_mean(written, names, cutoff=0.7) or " Check the path, or pass cwd."
    if " " in written.strip():
        step += " Arguments go in args."
    raise BadRequest(f"There is no file {str(path)[:300]}.{step}")

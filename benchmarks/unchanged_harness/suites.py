"""How each kind of suite is started, plainly and for coverage, and how its report is read."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import reached, reports
from .environments import Unusable
from .reached import Place
from .reports import Outcome, Result

PROGRAMS = Path(__file__).resolve().parent / "programs"
SECONDS = 100
"""The longest that one run may take."""


def environment() -> dict[str, str]:
    """The same for plain runs and for the server."""
    dropped = ("HALTPOINT_", "PYTEST_", "PYTHON", "COVERAGE_", "NODE_OPTIONS", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"PYTHONHASHSEED": "0"}


@dataclass(frozen=True)
class Suite:
    """Each run has a folder of its own, for the files `output` and `report`. `{folder}` stands for it."""

    argv: Sequence[str]
    sources: Sequence[Path]
    """The files to trace."""
    read: Callable[[Path], tuple[dict[str, Result], str]]
    cwd: Path | None = None
    """By default an empty folder."""
    env: Mapping[str, str] = field(default_factory=dict)
    packages: Sequence[str] = ()
    """What to record, if the sources are not a project's own code."""
    is_python: bool = True

    def target(self, folder: Path) -> dict[str, Any]:
        """The run, in the parameters that every tool takes."""
        cwd = self.cwd or folder / "cwd"
        cwd.mkdir(exist_ok=True)
        return {
            "command": [word.replace("{folder}", str(folder)) for word in self.argv],
            "cwd": str(cwd),
            "env": {**self.env, "UNCHANGED_FOLDER": str(folder)},
            "stdin": "",
        }

    def outcome(self, folder: Path, exit_code: int | None, printed: str) -> Outcome:
        """`printed` is what reached the run's own streams, and not the file."""
        tests, output = self.read(folder)
        return Outcome(exit_code, tests, reports.normalised(output + printed, folder))

    async def run_plainly(self, folder: Path) -> Outcome:
        return self.outcome(folder, *await _run(**self.target(folder)))

    async def measure_coverage(self, folder: Path) -> list[Place]:
        target = self.target(folder)
        if not self.is_python:
            target["env"]["NODE_V8_COVERAGE"] = str(folder / "v8")
            await _run(**target)
            return reached.from_v8(folder / "v8", self.sources)
        included = "".join(f"\n  {source}" for source in self.sources)
        settings, report = folder / "coverage.ini", folder / "coverage.json"
        settings.write_text(
            f"[run]\ndata_file={folder}/measured\ninclude={included}\n[report]\nexclude_lines=\n", "utf-8"
        )
        python, *arguments = target.pop("command")
        coverage, rcfile = [python, "-m", "coverage"], f"--rcfile={settings}"
        await _run([*coverage, "run", rcfile, *arguments], **target)
        _, printed = await _run([*coverage, "json", rcfile, "-o", str(report)], **target)
        if not report.exists():
            raise Unusable(f"coverage.py measured nothing: {printed.strip()[-300:]}")
        return reached.from_coverage_py(report, Path(target["cwd"]))


def unittest_suite(
    python: Path, module: str, sources: Sequence[Path], left_out: Sequence[str] = (), one_in: int = 1
) -> Suite:
    argv = [str(python), str(PROGRAMS / "unchanged_unittest.py"), module, str(one_in), *left_out]
    return Suite(argv, sources, reports.read_unittest, packages=[module])


def pytest_suite(
    python: Path, project: Path, tests: str, sources: Sequence[Path], options: Sequence[str] = ()
) -> Suite:
    flags = ["-q", "-p", "unchanged_output", "-p", "no:cacheprovider", "--junitxml={folder}/report"]
    flags += options
    env = {"PYTHONPATH": os.pathsep.join([str(PROGRAMS), str(project / "src")])}
    return Suite([str(python), "-m", "pytest", *flags, tests], sources, reports.read_junit, project, env)


def node_suite(project: Path, runner: str, tests: str, sources: Sequence[Path]) -> Suite:
    commands = {
        "tape": ("../node_modules/tape/bin/tape", reports.read_tape),
        "node:test": ("--test --test-reporter=tap --test-concurrency=1", reports.read_node_test),
    }
    arguments, read = commands[runner]
    argv = ["sh", "-c", f'exec node {arguments} {tests} >"$UNCHANGED_FOLDER/output"']
    return Suite(argv, sources, read, project, is_python=False)


async def _run(
    command: Sequence[str], cwd: str, env: Mapping[str, str], stdin: str
) -> tuple[int | None, str]:
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env={**environment(), **env},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        printed, _ = await asyncio.wait_for(process.communicate(stdin.encode()), SECONDS)
    except TimeoutError as error:
        raise Unusable(f"a plain run took over {SECONDS} s") from error
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    return process.returncode, printed.decode("utf-8", "replace")

"""Python."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import psutil

from haltpoint.adapters.host import Host
from haltpoint.core.locations import Location
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch, Target, local_process
from haltpoint.languages.base import Language
from haltpoint.languages.profiling import Profiler
from haltpoint.languages.python import reloading, source
from haltpoint.languages.python.collector import TRACEBACK, Probe
from haltpoint.languages.python.interpreters import activation, find_python, project_python
from haltpoint.languages.rules.failures import FailureRules
from haltpoint.process.run import run
from haltpoint.process.system import find_program

_INSTALLED = re.compile(r".*[\\/](?:site|dist)-packages[\\/]|.*[\\/][Ll]ib[\\/]python3\.\d+t?[\\/]")

_STORES = ("lib/python*/site-packages", "Lib/site-packages")


class _Failures(FailureRules):
    printed_stacks = TRACEBACK


class Python(Language):
    name = "python"
    title = "Python"
    adapters = ("debugpy",)
    suffixes = (".py", ".pyw", ".pyz")
    project_files = ("__main__.py",)
    runtimes = ("python",)
    collector = Probe()
    failures = _Failures()

    _folders: Sequence[Path] | None = None

    async def prepare(self, target: Target, host: Host) -> Target:
        if self.is_remote or not isinstance(target, Launch):
            return target
        python = find_python(target)
        return dataclasses.replace(target, runtime=str(python), env={**activation(python), **target.env})

    @classmethod
    def profiler(cls) -> type[Profiler]:
        from haltpoint.languages.python.profiler import PythonProfiler

        return PythonProfiler

    @classmethod
    def variables_for_command(cls, target: Launch) -> Mapping[str, str]:
        python = project_python(target)
        return activation(python) if python and "PATH" not in target.env else {"PYTHONUNBUFFERED": "1"}

    @classmethod
    def installed_copy(cls, file: Path, interpreter: Path) -> Path | None:
        top = next(each for each in file.parents if not (each / "__init__.py").is_file())
        stores = (each for pattern in _STORES for each in interpreter.parent.parent.glob(pattern))
        return next(filter(os.path.isfile, (each / file.relative_to(top) for each in stores)), None)

    async def source_folders(self) -> Sequence[Path]:
        if self._folders is None:
            python = find_python(self.target)
            if process_id := local_process(self.target):
                with contextlib.suppress(psutil.Error, IndexError):
                    process = psutil.Process(process_id)
                    python = find_program(os.path.join(process.cwd(), process.cmdline()[0])) or python
            listing = [str(python), "-c", "import sys; print(*sys.path, sep='\\n')"]
            done = await run(listing, cwd=self.target.cwd, env=self.target.environment(activation(python)))
            self._folders = [Path(line) for line in done.stdout.splitlines() if os.path.isdir(line)]
        return self._folders

    def short_path(self, path: str) -> str:
        return _INSTALLED.sub("", path, count=1)

    def breakpoint_line(self, file: Path, line: int) -> int:
        # debugpy moves a breakpoint on a blank line backwards, into the function before.
        return source.runnable_line(file, line)

    @classmethod
    def defines(cls, file: Path, name: str) -> bool:
        definition = re.compile(rf"\s*(async\s+)?def\s+{re.escape(name)}\b")
        return any(map(definition.match, source_lines(file)))

    def reload_trap(self, versions: Collection[tuple[Path, int]]) -> Location | None:
        return None if self.is_remote or self.target.path_map else reloading.trap(versions)

    def check_expression(self, expression: str) -> None:
        source.check_expression(expression)

    def as_condition(self, expression: str) -> str:
        return f"not not ({expression}\n)"

"""Ruby."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.adapters.rdbg import Rdbg, ruby_for
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import Launch, Target
from haltpoint.languages.base import Language
from haltpoint.languages.building import find_runtime
from haltpoint.languages.ruby import rules, syntax
from haltpoint.process.run import run

_STARTERS = {".rake": ("-S", "rake", "-f"), ".ru": ("-S", "rackup")}
_INSTALLED = re.compile(r".*/gems/(?=[\w.-]+-\d[^/]*/)|.*/lib/ruby/\d[\d.]*/")
_TEST_TOOLS = re.compile(r"/gems/(minitest|rspec|test-unit)[-\w]*-\d")
_EXPECTS_ERROR = re.compile(r"assert_raises?\b|must_raise|RaiseError#matches|\bskip\b")
_LIST_FOLDERS = "puts Gem.path.map { |each| File.join(each, 'gems') }, RbConfig::CONFIG['rubylibdir']"


class Ruby(Language):
    name = "ruby"
    title = "Ruby"
    adapters = ("rdbg",)
    suffixes = (".rb", *_STARTERS)
    runtimes = ("ruby",)
    ports = (12345,)
    grammars = syntax.GRAMMARS
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls
    reads_input_anywhere = True

    _folders: Sequence[Path] | None = None

    async def prepare(self, target: Target, host: Host) -> Target:
        if not isinstance(target, Launch):
            return target
        if target.program is None or not (self.is_remote or target.program.is_file()):
            raise BadRequest("Pass a Ruby file as program, or a test such as test/cart_test.rb::test_total.")
        flags = target.runtime_args or _STARTERS.get(target.program.suffix, ())
        runtime = None if self.is_remote else find_runtime(target, "a ruby")
        return dataclasses.replace(target, runtime=str(runtime) if runtime else None, runtime_args=flags)

    async def source_folders(self) -> Sequence[Path]:
        if self._folders is None:
            self._folders, target = [], self.target
            with contextlib.suppress(HaltpointError, OSError):
                rdbg = Path((Rdbg.find() or ["rdbg"])[0])
                ruby = find_runtime(target, "a ruby") or ruby_for(rdbg, target.env.get("PATH"))
                done = await run([str(ruby), "-e", _LIST_FOLDERS], cwd=target.cwd, env=target.environment())
                self._folders = [Path(line) for line in done.stdout.splitlines() if os.path.isdir(line)]
        return self._folders

    def short_path(self, path: str) -> str:
        return (
            path
            if self.is_remote or Path(path).is_relative_to(self.root)
            else _INSTALLED.sub("", path, count=1)
        )

    def as_condition(self, expression: str) -> str:
        return f"!!({expression}\n)"

    def is_runtime(self, frame: StackFrame) -> bool:
        return frame.is_native or not frame.file or bool(_TEST_TOOLS.search(frame.file))

    def caught_by_runtime(self) -> str | None:
        """A test runner catches whatever a test raises."""
        target = self.target
        is_test = (
            isinstance(target, Launch)
            and target.program
            and re.search(r"^test_|_(test|spec)$", target.program.stem)
        )
        return "Exception" if is_test else None

    def is_harmless(self, stack: Sequence[StackFrame], wants_caught: bool) -> bool:
        if wants_caught:
            return False
        own = next((each for each in stack if not self.is_runtime(each)), None)
        is_meant = any(self.is_runtime(each) and _EXPECTS_ERROR.search(each.name) for each in stack)
        is_rescued = any(
            self.outline(e.file).is_guarded(e.line) for e in stack if e.file and not self.is_runtime(e)
        )
        return (
            own is None
            or self.is_library(own)
            or not Path(str(own.file)).is_relative_to(self.root)
            or is_meant
            or is_rescued
        )

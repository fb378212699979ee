"""`go test`: an id is `TestName`, `FOLDER::TestName` or `FILE::TestName`, or a folder or file alone."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.sources import project_files
from haltpoint.core.target import Launch
from haltpoint.languages.base import FailureTrap, Language
from haltpoint.languages.go import Go, build
from haltpoint.runners.base import FailedTest, Runner, split_id


class GoTest(Runner):
    name = "go test"
    language = Go
    failure_trap = FailureTrap(
        "testing.(*common).Fail", "test failed", r"(?m)^ +\S+\.go:\d+: (.*(?:\n {8}.*)*)"
    )
    passed = r"^=== RUN +\S+\n(?==== RUN| *--- PASS)|^ *--- PASS: .*\n"

    def claims(self, target: Launch) -> bool:
        if target.test is None:
            return target.adapter_args.get("mode") == "test" or str(target.program).endswith("_test.go")
        head = split_id(target)[0]
        folder = target.cwd / head if os.path.isdir(target.cwd / head) else target.cwd
        is_named = re.match(r"(Test|Example|Fuzz|Benchmark)\w*(/|$)", target.test.rpartition("::")[2])
        is_in_go = any(folder.glob("*.go")) or os.path.isfile(target.cwd / "go.mod")
        return head.endswith(".go") or (bool(is_named or head.startswith("./")) and is_in_go)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        program, args, cwd, entry = target.program or target.cwd, list(target.args), target.cwd, None
        if target.test:
            program, selection, entry = _find(target.test, target.cwd)
            args = [*selection, *args]
        if build.is_source(program):
            cwd, args = program if program.is_dir() else program.parent, ["-test.v", *args]
            program = program if is_remote else await build.build(host, target, program, is_test=True)
        return dataclasses.replace(target, program=program, args=tuple(args), cwd=cwd, entry=entry)

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        names = [frame.name for frame in stack]
        if "testing.tRunner" not in names:
            return None
        return FailedTest(names[names.index("testing.tRunner") - 1].rpartition("/")[2].partition(".")[2])


def _find(test: str, cwd: Path) -> tuple[Path, list[str], Location | None]:
    """The folder of a test, the flags that select it, and its function."""
    place, _, name = test.rpartition("::")
    if not place and (cwd / name).exists():
        return cwd / name, [], None
    function = name.partition("/")[0]
    root = cwd / place if (cwd / place).is_dir() else (cwd / place).parent
    files = [path for path in project_files(root) if path.name.endswith("_test.go")]
    folders = {path.parent for path in files if build.declares(path, function)}
    folders = folders & {root} or folders
    if not folders:
        raise BadRequest(f"No Go test under {root} is named {function}.")
    if len(folders) > 1:
        where = ", ".join(sorted(os.path.relpath(each, cwd) for each in folders)[:8])
        raise BadRequest(f"{function} is in {where}. Pass FOLDER::{name}.")
    pattern = "/".join(f"^{re.escape(part.replace(' ', '_'))}$" for part in name.split("/"))
    # Every test would run before the benchmark.
    selection = ["-test.run", "^$", "-test.bench"] if name.startswith("Benchmark") else ["-test.run"]
    return folders.pop(), [*selection, pattern], Location(function=function)

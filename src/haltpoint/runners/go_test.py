"""`go test`: an id is `TestName`, `PATH::TestName`, or a file, a folder or `./...` alone."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.base import FailureTrap, Language
from haltpoint.languages.building import find_tool
from haltpoint.languages.go import Go, build
from haltpoint.languages.go.command import GoCommand
from haltpoint.runners import go_report
from haltpoint.runners.base import (
    Disturbance,
    FailedTest,
    Outcome,
    Results,
    Runner,
    files_in,
    shuffle,
    split_id,
    unknown_test,
    with_command,
)


class GoTest(Runner):
    name = "go test"
    language = Go
    takes_program = True
    finished = r'"Action":"(pass|fail|skip)"|^ *--- (PASS|FAIL|SKIP)'
    failure_trap = FailureTrap(
        "testing.(*common).Fail", "test failed", r"(?m)^ +\S+\.go:\d+: (.*(?:\n {8}.*)*)"
    )
    passed = r"^=== RUN +\S+\n(?==== RUN| *--- PASS)|^ *--- PASS: .*\n"

    def claims(self, target: Launch) -> bool:
        if target.test is None:
            return target.adapter_args.get("mode") == "test" or str(target.program).endswith("_test.go")
        if target.program:
            return Go.is_executable(target.program)
        head = split_id(target)[0]
        folder = target.cwd / head if os.path.isdir(target.cwd / head) else target.cwd
        is_named = re.match(r"(Test|Example|Fuzz|Benchmark)\w*(/|$)", target.test.rpartition("::")[2])
        is_in_go = any(folder.glob("*.go")) or os.path.isfile(target.cwd / "go.mod")
        is_place = (
            head.startswith("./")
            or head.endswith("...")
            or (any(folder.glob("*_test.go")) and folder == target.cwd / head)
        )
        return head.endswith(".go") or (bool(is_named or is_place) and is_in_go)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        program, args, cwd, entry = target.program or target.cwd, list(target.args), target.cwd, None
        if target.test and target.program:
            args = ["-test.v", "-test.run", _pattern(target.test), *args]
        elif target.test:
            program, selection, entry = _find(target.test, target.cwd)
            args = [*selection, *args]
        if build.is_source(program):
            cwd, args = program if program.is_dir() else program.parent, ["-test.v", *args]
            program = program if is_remote else await build.build(host, target, program, is_test=True)
        return dataclasses.replace(target, program=program, args=tuple(args), cwd=cwd, entry=entry)

    def known_tests(self, target: Launch) -> Iterable[str]:
        text = "\n".join(line for file in files_in(target.cwd, "*_test.go") for line in source_lines(file))
        return re.findall(r"(?m)^func (?!TestMain\b)((?:Test|Example|Fuzz|Benchmark)\w*)", text)

    def understands(self, command: Sequence[str]) -> bool:
        given = GoCommand.of(command)
        return given.verb == "test" and not {"c", "n", "list"} & given.flags.keys()

    def as_command(self, target: Launch) -> tuple[str, ...]:
        place, name = split_id(target)
        selection = ("-run", _pattern(name)) if name else ()
        return (str(find_tool("go", "Go")), "test", *selection, place) if place.endswith("...") else ()

    def reporting(self, command: Sequence[str]) -> Sequence[str]:
        given = GoCommand.of(command)
        given.flags["json"] = None
        return given.words()

    def alone(self, target: Launch, test: Outcome) -> Launch:
        given = GoCommand.of(target.command)
        given.flags["run"] = _pattern(test.name)
        given.packages = given.packages if test.suite == "command-line-arguments" else [test.suite]
        return dataclasses.replace(target, command=given.words())

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        if target.program and not build.is_source(target.program):
            selection = (f"-test.run={_pattern(target.test)}",) if target.test else ()
            return with_command(target, str(target.program), "-test.v", *selection, *target.args)
        if not target.command:
            place, flags, _ = _find(target.test, target.cwd) if target.test else (target.program, [], None)
            folder = place if place and place.is_dir() else place.parent if place else target.cwd
            run = ("-run", flags[-1]) if flags else ()
            command = (str(find_tool("go", "Go")), "test", *run, ".", *target.args)
            target = with_command(dataclasses.replace(target, cwd=folder), *command)
        given = GoCommand.of(self.reporting(target.command))
        given.flags["count"] = "1"  # Else a pass would come from the cache.
        given.flags.pop("failfast", None)
        return with_command(target, *given.words())

    def suite(self, target: Launch, test: Outcome) -> Launch:
        """Each package has a process to itself."""
        if not self.understands(target.command):
            return with_command(target, *(e for e in target.command if not e.startswith("-test.run=")))
        given = GoCommand.of(target.command)
        given.flags.pop("run", None)
        if test.suite not in ("", "command-line-arguments") and given.packages != ["."]:
            given.packages = [test.suite]
        return with_command(target, *given.words())

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        pattern = f"^({'|'.join(tests)})$"
        if not self.understands(suite.command):
            return with_command(suite, *suite.command, f"-test.run={pattern}")
        given = GoCommand.of(suite.command)
        given.flags["run"] = pattern
        return with_command(suite, *given.words())

    def for_people(self, command: Sequence[str]) -> Sequence[str]:
        return [word for word in command if word != "-json"]

    def steady(self, suite: Launch) -> Disturbance:
        is_shuffled = any(
            "shuffle" in word for word in (*suite.command, suite.environment().get("GOFLAGS", ""))
        )
        return Disturbance(args=("-test.parallel=1", *(["-test.shuffle=off"] if is_shuffled else [])))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle("-test.parallel=1", f"-test.shuffle={seed}")

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        threads = ("1", "16")[number : number + 1]
        yield from (Disturbance("the number of threads", env={"GOMAXPROCS": each}) for each in threads)
        if number == 0:
            yield Disturbance("the seed of math/rand", env={"GODEBUG": "randautoseed=0"})

    def statuses(self, output: str) -> dict[str, str]:
        return go_report.statuses(output)

    def id_of(self, test: Outcome) -> str:
        return test.name.partition("/")[0]

    def results(self, output: str) -> Results | None:
        return go_report.results(output)

    def misses(self, target: Launch, output: str) -> bool:
        """A test passes if it lacks the subtest that was asked for."""
        name = str(target.test).rpartition("::")[2].replace(" ", "_")
        return bool(re.match(r"Test\w*/", name)) and name not in output

    def readable(self, output: str) -> str:
        return go_report.readable(output)

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        names = [frame.name for frame in stack]
        if "testing.tRunner" not in names:
            return None
        function = names[names.index("testing.tRunner") - 1].rpartition("/")[2].partition(".")[2]
        named = re.findall(rf"(?m)^=== \w+ +({re.escape(function.partition('.')[0])}/\S+)", output)
        return FailedTest(named[-1] if named and "." in function else function)


def _pattern(name: str) -> str:
    return "/".join(f"^{re.escape(part.replace(' ', '_'))}$" for part in name.split("/"))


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
        raise unknown_test(function, GoTest().known_tests(Launch(cwd=root)))
    if len(folders) > 1:
        where = ", ".join(sorted(os.path.relpath(each, cwd) for each in folders)[:8])
        raise BadRequest(f"{function} is in {where}. Pass FOLDER::{name}.")
    # Every test would run before the benchmark.
    selection = ["-test.run", "^$", "-test.bench"] if name.startswith("Benchmark") else ["-test.run"]
    return folders.pop(), [*selection, _pattern(name)], Location(function=function)

"""ctest: an id is a test's name, in the build folder that is `cwd` or lies in it."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.building import build_failure, find_tool
from haltpoint.languages.c import C
from haltpoint.process.system import program_name
from haltpoint.runners.base import Disturbance, Outcome, Results, Runner, files_in, one_line, with_command
from haltpoint.runners.catch2 import Catch2
from haltpoint.runners.googletest import GoogleTest

_ENDED = re.compile(r"(?m)^ *\d+/\d+ Test +#\d+: (.+?) \.* *(?:\*\*\*)?([A-Z][^\n.]*?) +[\d.]+ sec\n")
_STARTED = re.compile(r"(?m)^ +Start +\d+: (.+)$")
_SKIPPED = r"Skipped|Not Run \(Disabled"
_INNER = (GoogleTest(), Catch2())


class CTest(Runner):
    name = "ctest"
    language = C
    passed = r"^ +Start +\d+: .*\n|^ *\d+/\d+ Test .* Passed .*\n"
    finished = r"^ *\d+/\d+ Test +#"

    def claims(self, target: Launch) -> bool:
        return bool(target.test and _build_folder(target))

    def known_tests(self, target: Launch) -> list[str]:
        files = files_in(_build_folder(target) or target.cwd, "CTestTestfile.cmake", "*_tests*.cmake")
        text = "\n".join(line for file in files for line in source_lines(file))
        return [quoted or bare for quoted, bare in re.findall(r"add_test\( *(?:\[=+\[(.*?)\]=|(\S+))", text)]

    def understands(self, command: Sequence[str]) -> bool:
        return program_name(command[0]) == "ctest"

    def as_command(self, target: Launch) -> tuple[str, ...]:
        if (folder := _build_folder(target)) is None:
            raise BadRequest(
                f"There is no CTestTestfile.cmake in {target.cwd} or a folder of it. Run cmake first."
            )
        selection = () if (target.cwd / str(target.test)).is_dir() else _select(str(target.test))
        return (str(find_tool("ctest", "CMake")), "--test-dir", str(folder), *selection)

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        done = await host.build([*target.command, "--show-only=json-v1"], target.cwd, target.environment())
        if done.code or "{" not in done.stdout:
            raise build_failure("ctest", done.stdout + done.stderr)
        found = []
        for test in json.JSONDecoder().raw_decode(done.stdout, done.stdout.index("{"))[0]["tests"]:
            program, *args = test.get("command") or [""]
            properties = {each["name"]: each["value"] for each in test.get("properties", ())}
            if properties.get("DISABLED"):
                continue
            if not (program and C.is_executable(Path(program))):
                host.note(f"{test['name']} is left out: it runs no native executable.")
                continue
            env = {
                **target.env,
                **dict(each.partition("=")[::2] for each in properties.get("ENVIRONMENT", ())),
            }
            cwd = Path(properties.get("WORKING_DIRECTORY", target.cwd))
            launch = dataclasses.replace(
                target, command=(), test=None, program=Path(program), args=tuple(args), cwd=cwd, env=env
            )
            inner = next((each for each in _INNER if each.claims(launch)), None)
            found.append(await inner.command(launch, host, False) if inner else launch)
        return found

    def ends_at_failure(self, command: Sequence[str]) -> bool:
        return "--stop-on-failure" in command

    def reporting(self, command: Sequence[str]) -> Sequence[str]:
        return [
            *(word for word in command if word not in ("-Q", "--quiet", "--progress")),
            "--output-on-failure",
        ]

    def alone(self, target: Launch, test: Outcome) -> Launch:
        return dataclasses.replace(
            target, command=(*target.command, *_select(test.name))
        )  # The last -R holds.

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        return with_command(target, *(e for e in self.reporting(target.command) if e != "--stop-on-failure"))

    def suite(self, target: Launch, test: Outcome) -> Launch:
        pairs = zip(["", *target.command], target.command, strict=False)
        return with_command(target, *(word for before, word in pairs if "-R" not in (before, word)))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command, "-R", "|".join(_select(each)[1] for each in tests))

    def steady(self, suite: Launch) -> Disturbance:
        return Disturbance(args=("-j1",))

    def statuses(self, output: str) -> dict[str, str]:
        ended = {
            name: "passed" if status == "Passed" else "skipped" if re.match(_SKIPPED, status) else "failed"
            for name, status in _ENDED.findall(output)
        }
        return dict.fromkeys(_STARTED.findall(output), "running") | ended

    def results(self, output: str) -> Results | None:
        _, *parts = _ENDED.split(output)
        results = Results(
            running=[Outcome(name) for name in _STARTED.findall(output) if name not in parts[::3]]
        )
        for name, status, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if status == "Passed":
                results.passed += 1
            elif re.match(_SKIPPED, status):
                results.skipped += 1
            else:
                own = re.split(r"(?m)^ +Start +\d+: |^\d+% tests passed", text)[0]
                reported = [each for inner in _INNER for each in (inner.results(own) or Results()).failed]
                plain = Outcome(name, f"{status}: {one_line(own[-300:])}".rstrip(": "))
                results.failed.append(next(iter(reported), plain)._replace(name=name))
        return results if parts or results.running or "No tests were found" in output else None


def _select(name: str) -> tuple[str, str]:
    return "-R", "^" + re.sub(r"[\\^$.*+?()[\]|]", r"\\\g<0>", name) + "$"


def _build_folder(target: Launch) -> Path | None:
    named = target.cwd / str(target.test)
    lists = (*named.glob("CTestTestfile.cmake"), *target.cwd.glob("CTestTestfile.cmake"))
    return next((each.parent for each in (*lists, *sorted(target.cwd.glob("*/CTestTestfile.cmake")))), None)

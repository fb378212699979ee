"""Go's own coverage: building with `-cover`, and reading the profile."""

import bisect
import dataclasses
import functools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.building import find_tool
from haltpoint.languages.coverage import BuiltCoverage, Counts
from haltpoint.languages.go import build
from haltpoint.languages.go.command import GoCommand
from haltpoint.languages.go.tables import GoTables
from haltpoint.languages.syntax.statements import Position, Span

_BLOCK = re.compile(r"(?m)^(.+):(\d+)\.(\d+),(\d+)\.(\d+) [1-9]\d* ([1-9]\d*)$")
_IMPORT = re.compile(r'(?:import)?\s*(?:[\w.]+\s+)?"([\w-]+\.[\w.-]+/[^"]+)"\s*(?://.*)?')
_FOR_TESTS = re.compile(r"testify|go-cmp|gomega|ginkgo|gotest\.tools|quicktest|/mock|check\.v1|matryer/is")
_BUILD_FLAGS = ("tags", "race", "mod", "modfile", "ldflags", "overlay")
_PROFILE = "profile"


class GoCoverage(BuiltCoverage):
    tables = GoTables()

    def is_test(self, file: str) -> bool:
        return file.endswith("_test.go")

    def imported_packages(self, file: str) -> list[str]:
        found = [match[1] for line in source_lines(file) if (match := _IMPORT.fullmatch(line))]
        own = _module(Path(file).parent)
        return [each for each in found if not (_FOR_TESTS.search(each) or f"{each}/".startswith(f"{own}/"))]

    async def behind(self, host: Host, target: Launch, suite: str, test: str | None) -> Launch | None:
        given = GoCommand.of(target.command)
        if given.verb != ("test" if test else "run"):
            return None
        cwd, env = target.cwd / (given.flags.get("C") or ""), target.environment()
        flags = list(GoCommand(flags={k: v for k, v in given.flags.items() if k in _BUILD_FLAGS}).words()[2:])
        names = given.packages if suite in ("", "command-line-arguments") else [suite]
        listed = await host.build([given.go, "list", *flags, "-f", "{{.Dir}}", *names], cwd, env)
        if not (folder := listed.stdout.partition("\n")[0]):
            return None
        args = (
            *["-test.short"] * ("short" in given.flags),
            *(each for each in given.rest if each != "-args"),
        )
        made = dataclasses.replace(target, command=(), args=args, adapter_args={"buildFlags": flags})
        if test:
            return dataclasses.replace(made, test=f"{os.path.relpath(folder, target.cwd)}::{test}")
        program = cwd / names[0] if names and names[0].endswith(".go") else Path(folder)
        return dataclasses.replace(made, program=program, cwd=cwd)

    async def instrumented(self, host: Host, target: Launch, packages: Sequence[str]) -> Launch:
        for name in packages:
            if not re.fullmatch(r"\w[\w./~+-]*", name):
                raise BadRequest(f"{name[:100]} is no import path. Pass one such as example.com/lib.")
        place = target.program or target.cwd / (target.test or "").partition("::")[0]
        roots = [*filter(None, [_module(place)]), *(each.removesuffix("/...") for each in packages)]
        # The debugger's flags would have the standard library compiled again.
        flags = ["-gcflags=all=", "-cover", "-covermode=count", *build.own_flags(target)]
        flags += ["-covermode=atomic"] if "-race" in flags else []
        flags += [f"-coverpkg={','.join(f'{each}/...' for each in roots)}"] if roots else []
        return dataclasses.replace(target, adapter_args={**target.adapter_args, "buildFlags": flags})

    def counting(self, target: Launch, folder: Path) -> Launch:
        if target.test:
            return dataclasses.replace(target, args=(f"-test.coverprofile={folder / _PROFILE}", *target.args))
        return dataclasses.replace(target, env={**target.env, "GOCOVERDIR": str(folder)})

    async def folders(self, host: Host, target: Launch) -> Mapping[str, str]:
        place = target.program or target.cwd
        place = place if place.is_dir() else place.parent
        tags = [each for each in build.own_flags(target) if each.startswith(("-tags=", "-mod"))]
        argv = [
            str(find_tool("go", "Go")),
            "list",
            "-e",
            *tags,
            "-deps",
            "-test",
            "-f",
            "{{.ImportPath}}\t{{.Dir}}",
        ]
        done = await host.build(argv, place, {**target.environment(), "PWD": os.path.realpath(place)})
        listed = (line.partition("\t") for line in done.stdout.splitlines())
        return {name.partition(" ")[0]: folder for name, _, folder in listed}

    async def read(self, host: Host, folder: Path, folders: Mapping[str, str]) -> Counts | None:
        profile = folder / _PROFILE
        if any(folder.glob("covcounters.*")):
            go = str(find_tool("go", "Go"))
            await host.build([go, "tool", "covdata", "textfmt", "-i=.", f"-o={_PROFILE}"], folder, os.environ)
        if not profile.exists():
            return None
        blocks = defaultdict[str, list[tuple[Position, Position, int]]](list)
        for name, *numbers in _BLOCK.findall(profile.read_text(encoding="utf-8")):
            package, _, base = name.rpartition("/")
            line, column, last, end, count = map(int, numbers)
            file = os.path.join(folders[package], base) if package in folders else name
            blocks[file].append(((line, column), (last, end), count))
        return {
            file: functools.partial(_count, source_lines(file), sorted(found))
            for file, found in blocks.items()
            if os.path.isfile(file)
        }

    def tests(self, folder: Path) -> dict[str, str]:
        return {
            found[1]: str(file)
            for file in sorted(folder.glob("*_test.go"))
            for line in source_lines(file)
            if (found := re.match(r"func (?!TestMain\b)((?:Test|Example|Fuzz)\w*)\(", line))
        }

    def outcomes(self, output: str) -> dict[str, bool]:
        ended = {name: word for word, name in re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \(", output)}
        groups = {
            (name[: cut.start()], word) for name, word in ended.items() for cut in re.finditer("/", name)
        }
        return {n: word == "PASS" for n, word in ended.items() if word != "SKIP" and (n, word) not in groups}


def _module(place: Path) -> str | None:
    for folder in (place, *place.parents):
        if os.path.isfile(folder / "go.mod"):
            found = re.search(r'(?m)^module\s+"?([^\s"]+)', "\n".join(source_lines(folder / "go.mod")))
            return found[1] if found else None
    return None


def _count(lines: Sequence[str], blocks: Sequence[tuple[Position, Position, int]], span: Span) -> int:
    """Blocks do not nest, and their columns count bytes."""
    line, column = span[0]
    before = lines[line - 1].encode("utf-16-le", "replace")[: 2 * column - 2].decode("utf-16-le")
    position = line, len(before.encode()) + 1
    index = bisect.bisect_right(blocks, position, key=lambda each: each[0])
    return blocks[index - 1][2] if index and position < blocks[index - 1][1] else 0

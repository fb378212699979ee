"""`cargo test`: an id is a test's path, such as `tests::adds`, perhaps after a source file and `::`."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.base import Language
from haltpoint.languages.building import find_tool
from haltpoint.languages.rust import Rust, cargo
from haltpoint.runners.base import (
    Disturbance,
    FailedTest,
    Outcome,
    Results,
    Runner,
    as_command,
    one_line,
    split_id,
    unknown_test,
    with_command,
)

_ONE_BY_ONE = ("--nocapture", "--test-threads=1")


class CargoTest(Runner):
    name = "cargo test"
    language = Rust
    takes_program = True
    finished = r"^test .* \.\.\. \w+|^[.Fi]+( \d+/\d+)?$"
    passed = r"^test \S+ \.\.\. ok\n"

    def claims(self, target: Launch) -> bool:
        head, cwd = split_id(target)[0], target.cwd
        if target.program:
            return bool(head) and Rust.is_executable(target.program)
        is_python = (
            "." in head.strip("./") or os.path.isfile(cwd / f"{head}.py") or any((cwd / head).glob("*.py"))
        )
        return head.endswith(".rs") or bool(head and not is_python and cargo.manifest_for(cwd))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if is_remote:
            raise BadRequest("Tests cannot be built for a remote debugger. Pass their executable as program.")
        head, rest = split_id(target)
        file, name = (target.cwd / head, rest) if head.endswith(".rs") else (None, str(target.test))
        manifest = cargo.manifest_for(file or target.cwd)
        if manifest is None and not target.program:
            raise BadRequest(
                f"There is no Cargo.toml in or above {file or target.cwd}. Pass the package's folder as cwd."
            )
        found = [dataclasses.replace(target, args=())]
        if manifest and not target.program:
            # A file under tests/ is a crate of its own.
            crate = ("--test", file.stem) if file and file.parent == manifest.parent / "tests" else ()
            command = (str(find_tool("cargo", "Rust, from rustup.rs")), "test", *crate)
            found = await self.programs(
                dataclasses.replace(target, command=command, cwd=manifest.parent), host
            )
        known: list[tuple[str, int]] = []
        for number, each in enumerate(found):
            listing = (await host.build([str(each.program), "--list"], each.cwd, each.environment())).stdout
            known += [(test, number) for test in re.findall(r"(?m)^(.*): test\r?$", listing)]
        if file and (own := [pair for pair in known if _is_in(file, pair[0])]):
            known = own
        selection, chosen = _select(name, known, str(target.test))
        return dataclasses.replace(
            found[chosen],
            args=(*selection, *_ONE_BY_ONE, *target.args),
            entry=Location(function=str(target.test).rpartition("::")[2]),
        )

    def understands(self, command: Sequence[str]) -> bool:
        return cargo.verb_of(command) in ("test", "t") and not {"--no-run", "--list"} & set(command)

    def as_command(self, target: Launch) -> tuple[str, ...]:
        folder = target.cwd / str(target.test)
        manifest = cargo.manifest_for(folder) if folder.is_dir() else None
        flags = ("--manifest-path", str(manifest), *(["--tests"] if folder.name == "tests" else []))
        return (str(find_tool("cargo", "Rust, from rustup.rs")), "test", *flags) if manifest else ()

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        own, passed = _parts(target.command)
        if "--doc" in own:
            raise NotSupported("A doctest cannot run under a debugger. Copy it into a #[test] function.")
        is_chosen = any(
            re.fullmatch(r"--(lib|bins?|tests?|examples?|bench(es)?)(=.*)?", word) for word in own
        )
        # Without it, cargo would compile each doctest too.
        own = [word for word in own if word != "--all-targets"] + ([] if is_chosen else ["--tests"])
        found = await cargo.programs(dataclasses.replace(target, command=(*own, "--", *passed)), host)
        exact = passed[passed.index("--exact") + 1 :][:1] if "--exact" in passed else []
        found = [
            each for each in found if all(binaries.holds(each.program or each.cwd, e.encode()) for e in exact)
        ]
        flags = [flag for flag in _ONE_BY_ONE if not any(word.startswith(flag[:7]) for word in passed)]
        # A test with its own harness may know no flags.
        return [
            dataclasses.replace(each, args=(*each.args, *flags))
            if each.program and binaries.holds(each.program, b"RUST_TEST_THREADS")
            else each
            for each in found
        ]

    def ends_at_failure(self, command: Sequence[str]) -> bool:
        return "--no-fail-fast" not in command

    def alone(self, target: Launch, test: Outcome) -> Launch | None:
        if " - " in test.name:  # A doctest
            return None
        own, _ = _parts(target.command)
        return dataclasses.replace(target, command=(*own, "--", "--include-ignored", "--exact", test.name))

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        if not target.command:
            built = as_command(await self.command(target, host, False))
            return with_command(
                built, *(e for e in built.command if e not in _ONE_BY_ONE or e in target.args)
            )
        own, passed = _parts([e for e in target.command if e not in ("-q", "--quiet", "--no-fail-fast")])
        return with_command(target, *own, "--no-fail-fast", "--", *passed)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        is_cargo = self.understands(target.command)
        return with_command(target, *([*_parts(target.command)[0], "--"] if is_cargo else target.command[:1]))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command, "--exact", *tests)

    def steady(self, suite: Launch) -> Disturbance:
        return Disturbance(args=("--test-threads=1",))

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        threads = ("1", "16")[number : number + 1]
        return [Disturbance("the number of threads", env={"RUST_TEST_THREADS": each}) for each in threads]

    def statuses(self, output: str) -> dict[str, str]:
        words = {"ok": "passed", "FAILED": "failed", "ignored": "skipped", "": "running"}
        ended = re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored|)", output)
        failed = {each.name: "failed" for each in (self.results(output) or Results()).failed}
        return {name: words[word] for name, word in ended} | failed

    def results(self, output: str) -> Results | None:
        results = Results()
        _, *runs = re.split(r"(?m)^running \d+ tests?$", output)
        for text in runs:
            if counts := re.search(r"(?m)^test result: \w+\. (\d+) passed; \d+ failed; (\d+) ignored", text):
                listed = text[: counts.start()].rpartition("\nfailures:\n")
                names = re.findall(r"(?m)^    (\S.*)", listed[2]) if listed[1] else []
                results.passed, results.skipped = (
                    results.passed + int(counts[1]),
                    results.skipped + int(counts[2]),
                )
            else:
                names = re.findall(r"(?m)^test (.+?)(?: - should panic)? \.\.\. FAILED", text)
                results.passed += len(re.findall(r"(?m)^test .* \.\.\. ok$", text))
            results.failed += [_outcome(name, text) for name in names]
        if "error: could not compile" in output:
            first = re.search(r"(?m)^error.*(?:\n +--> .*)?", output)
            results.problems.append(f"the build failed: {one_line(first[0] if first else '')}")
        return results if runs or results.problems else None

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        if not any(re.search(r"\btest::(run_test|__rust_begin_short)", each.name) for each in stack):
            return None
        own = [each.name for each in stack if not language.is_library(each) and "closure" not in each.name]
        return FailedTest(own[-1].partition("::")[2]) if own else None

    def has_failed(self, test: str, output: str) -> bool | None:
        return f"\n    {test}\n" in output if "\nfailures:\n" in output else None  # Some should panic.


def _select(name: str, known: list[tuple[str, int]], asked: str) -> tuple[list[str], int]:
    """The arguments that select a test, and the number of the one executable that holds it."""
    matches = [pair for pair in known if pair[0] == name] or [p for p in known if p[0].endswith(f"::{name}")]
    # An ignored test runs only if it is the one asked for.
    selection = (
        ["--exact", matches[0][0], "--include-ignored"] if len(matches) == 1 else [name] if name else []
    )
    matches = matches or [pair for pair in known if name in pair[0]]
    if len({each for _, each in matches}) == 1:
        return selection, matches[0][1]
    if not matches:
        raise unknown_test(name or asked, (test for test, _ in known))
    listed = ", ".join(test for test, _ in matches[:15])
    raise BadRequest(
        f"{name or asked} is in several executables: put its file first, as in tests/api.rs::name, "
        f"or pass the command `cargo test {name}`. The tests are: {listed}."
    )


def _is_in(file: Path, test: str) -> bool:
    return any(f"fn {test.rpartition('::')[2]}(" in line for line in source_lines(file))


def _parts(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """cargo's own words, and those that it passes on."""
    cut = command.index("--") if "--" in command else len(command)
    return list(command[:cut]), list(command[cut + 1 :])


def _outcome(name: str, output: str) -> Outcome:
    own = (
        output.partition(f"---- {name} stdout ----\n")[2]
        .partition("\n---- ")[0]
        .partition("\nfailures:\n")[0]
    )
    thread = re.escape(name) if not own else ".*"
    panic = re.search(
        rf"thread '{thread}'.* panicked at (.+):(\d+):\d+:\n((?:(?!note: |stack backtrace:).+\n?)*)",
        own or output,
    )
    if doctest := re.fullmatch(r"(.+?) - .*\(line (\d+)\).*", name):
        return Outcome(name, one_line(panic[3] if panic else own)[:500], doctest[1], int(doctest[2]))
    return (
        Outcome(name, one_line(panic[3]), panic[1], int(panic[2]))
        if panic
        else Outcome(name, one_line(own)[-500:])
    )

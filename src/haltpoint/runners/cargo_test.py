"""`cargo test`: an id is a test's path, such as `tests::adds`, perhaps after a source file and `::`."""

import dataclasses
import os
import re
from collections.abc import Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.target import Launch
from haltpoint.languages.base import Language
from haltpoint.languages.rust import Rust, cargo
from haltpoint.runners.base import FailedTest, Runner, split_id


class CargoTest(Runner):
    name = "cargo test"
    language = Rust
    passed = r"^test \S+ \.\.\. ok\n"

    def claims(self, target: Launch) -> bool:
        head, cwd = split_id(target)[0], target.cwd
        is_python = "." in head or os.path.isfile(cwd / f"{head}.py") or any((cwd / head).glob("*.py"))
        return head.endswith(".rs") or bool(head and not is_python and cargo.manifest_for(cwd))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if is_remote:
            raise BadRequest("Tests cannot be built for a remote debugger. Pass their executable as program.")
        head, rest = split_id(target)
        file, name = (target.cwd / head, rest) if head.endswith(".rs") else (None, str(target.test))
        manifest, env = cargo.manifest_for(file or target.cwd), target.environment()
        if manifest is None:
            raise BadRequest(
                f"There is no Cargo.toml in or above {file or target.cwd}. Pass the package's folder as cwd."
            )
        built = [
            each
            for each in await cargo.artifacts(host, ["test", "--no-run"], manifest.parent, env)
            if each.is_test
        ]
        known: list[tuple[str, cargo.Artifact]] = []
        for each in [each for each in built if each.source == file] or built:
            listing = (await host.build([str(each.executable), "--list"], manifest.parent, env)).stdout
            known += [(test, each) for test in re.findall(r"(?m)^(.*): test\r?$", listing)]
        selection, chosen = _select(name, known, str(target.test))
        return dataclasses.replace(
            target,
            program=chosen.executable,
            args=(*selection, "--nocapture", "--test-threads=1", *target.args),
            cwd=chosen.package,
            env={"CARGO_MANIFEST_DIR": str(chosen.package), **target.env},  # Tests find their data by it.
            entry=Location(function=str(target.test).rpartition("::")[2]),
        )

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        if not any(re.search(r"\btest::(run_test|__rust_begin_short)", each.name) for each in stack):
            return None
        own = [each.name for each in stack if not language.is_library(each) and "closure" not in each.name]
        return FailedTest(own[-1].partition("::")[2]) if own else None

    def has_failed(self, test: str, output: str) -> bool | None:
        return f"\n    {test}\n" in output if "\nfailures:\n" in output else None  # Some should panic.


def _select(
    name: str, known: list[tuple[str, cargo.Artifact]], asked: str
) -> tuple[list[str], cargo.Artifact]:
    """The arguments that select a test, and the one executable that holds it."""
    matches = [pair for pair in known if pair[0] == name] or [p for p in known if p[0].endswith(f"::{name}")]
    # An ignored test runs only if it is the one asked for.
    selection = (
        ["--exact", matches[0][0], "--include-ignored"] if len(matches) == 1 else [name] if name else []
    )
    matches = matches or [pair for pair in known if name in pair[0]]
    if len({each for _, each in matches}) == 1:
        return selection, matches[0][1]
    listed = ", ".join(test for test, _ in (matches or known)[:15]) or "none"
    several = "is in several executables: put its file first, as in tests/api.rs::name"
    raise BadRequest(f"{name or asked} {several if matches else 'is no test'}. The tests are: {listed}.")

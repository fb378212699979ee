"""Building with cargo, for the executable that it makes."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from haltpoint.adapters.base import Host
from haltpoint.adapters.compilers import build_failure, find_tool
from haltpoint.core.errors import BadRequest
from haltpoint.dap.types import Body


def manifest_for(path: Path) -> Path | None:
    """The Cargo.toml of the package that holds a file or folder."""
    manifests = (folder / "Cargo.toml" for folder in (path, *path.parents))
    return next((manifest for manifest in manifests if os.path.isfile(manifest)), None)


async def artifacts(host: Host, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> list[Body]:
    """Cargo's record of each executable that `cargo ARGS` builds. `args` must not run anything."""
    cargo = find_tool("cargo", "Rust, from rustup.rs")
    done = await host.build([str(cargo), *args, "--message-format=json-render-diagnostics"], cwd, env)
    if done.code:
        raise build_failure(
            "cargo", re.sub(r"(?m)^ +(Compiling|Updating|Locking|Download\w+) .*\n", "", done.stderr)
        )
    records = (
        json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"reason":"compiler-art')
    )
    return [record for record in records if record.get("executable")]


def only_executable(found: Sequence[Body], step: str) -> Path:
    """`step` says how to choose, if there are several."""
    if len(found) != 1:
        names = ", ".join(f"{each['target']['name']} ({each['target']['src_path']})" for each in found[:10])
        raise BadRequest(
            f"cargo built {len(found)} executables: {names}. {step}"
            if found
            else f"cargo built no executable. {step}"
        )
    return Path(found[0]["executable"])


async def build_program(host: Host, program: Path, manifest: Path, env: Mapping[str, str]) -> Path | None:
    """The executable of a package, or of one of its source files; None if the file is no part of it."""
    inner = program.relative_to(manifest.parent).parts if program.suffix == ".rs" else ("src",)
    args = {"examples": ["build", "--examples"], "tests": ["test", "--no-run", "--tests"]}.get(
        inner[0], ["build"]
    )
    found = await artifacts(host, args, manifest.parent, env)
    if own := [
        each for each in found if os.path.realpath(each["target"]["src_path"]) == os.path.realpath(program)
    ]:
        return Path(own[-1]["executable"])
    if inner[0] != "src":
        return None
    default = re.search(
        r'(?m)^default-run\s*=\s*"(.+)"', manifest.read_text(encoding="utf-8", errors="replace")
    )
    found = [each for each in found if not default or each["target"]["name"] == default[1]]
    return only_executable(found, "Pass a binary's source file as program, or a test id as test.")


async def build_test(
    host: Host, test: str, cwd: Path, env: Mapping[str, str]
) -> tuple[Path, list[str], Path]:
    """The executable that holds a test, its arguments, and the folder that cargo would run it in.

    `test` is a test's path, such as `tests::adds`, perhaps after a source file and `::`.
    """
    head, _, rest = test.partition("::")
    file, name = (cwd / head, rest) if head.endswith(".rs") else (None, test)
    manifest = manifest_for(file or cwd)
    if manifest is None:
        raise BadRequest(
            f"There is no Cargo.toml in or above {file or cwd}. Pass the package's folder as cwd."
        )
    found = await artifacts(host, ["test", "--no-run"], manifest.parent, env)
    found = [each for each in found if each["profile"]["test"]]
    found = [each for each in found if file and Path(each["target"]["src_path"]) == file] or found
    known: list[tuple[str, Body]] = []
    for each in found:
        listing = await host.build([each["executable"], "--list"], manifest.parent, env)
        known += [
            (line.removesuffix(": test"), each)
            for line in listing.stdout.splitlines()
            if line.endswith(": test")
        ]
    matches = [pair for pair in known if pair[0] == name] or [
        pair for pair in known if pair[0].endswith(f"::{name}")
    ]
    # An ignored test runs only if it is the one asked for.
    exact = ["--exact", matches[0][0], "--include-ignored"] if len(matches) == 1 else [name] if name else []
    matches = matches or [pair for pair in known if name in pair[0]]
    if len({each["executable"] for _, each in matches}) != 1:
        listed = ", ".join(pair[0] for pair in (matches or known)[:15]) or "none"
        problem = (
            "is in several executables: put its file first, as in tests/api.rs::name"
            if matches
            else "is no test"
        )
        raise BadRequest(f"{name or test} {problem}. The tests are: {listed}.")
    chosen = matches[0][1]
    arguments = [*exact, "--nocapture", "--test-threads=1"]
    return Path(chosen["executable"]), arguments, Path(chosen["manifest_path"]).parent

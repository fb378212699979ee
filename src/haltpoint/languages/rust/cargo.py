"""Building with cargo, for the executable that it makes."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.text import read_text
from haltpoint.languages.building import build_failure, find_tool


class Artifact(NamedTuple):
    """An executable that cargo has built."""

    executable: Path
    name: str
    kinds: tuple[str, ...]
    source: Path
    package: Path
    """The folder of its Cargo.toml."""
    is_test: bool


def manifest_for(path: Path) -> Path | None:
    """The Cargo.toml of the package that holds a file or folder."""
    manifests = (folder / "Cargo.toml" for folder in (path, *path.parents))
    return next((manifest for manifest in manifests if os.path.isfile(manifest)), None)


async def artifacts(host: Host, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> list[Artifact]:
    """The executables that `cargo ARGS` builds. `args` must not run anything."""
    cargo = find_tool("cargo", "Rust, from rustup.rs")
    done = await host.build([str(cargo), *args, "--message-format=json-render-diagnostics"], cwd, env)
    if done.code:
        raise build_failure(
            "cargo", re.sub(r"(?m)^ +(Compiling|Updating|Locking|Download\w+) .*\n", "", done.stderr)
        )
    records = (
        json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"reason":"compiler-art')
    )
    return [
        Artifact(
            Path(each["executable"]),
            each["target"]["name"],
            tuple(each["target"]["kind"]),
            Path(each["target"]["src_path"]),
            Path(each["manifest_path"]).parent,
            each["profile"]["test"],
        )
        for each in records
        if each.get("executable")
    ]


def only_executable(found: Sequence[Artifact], step: str) -> Path:
    """`step` says how to choose, if there are several."""
    if len(found) == 1:
        return found[0].executable
    names = ", ".join(f"{each.name} ({each.source})" for each in found[:10])
    raise BadRequest(
        f"cargo built {f'{len(found)} executables: {names}' if found else 'no executable'}. {step}"
    )


async def build_program(host: Host, program: Path, manifest: Path, env: Mapping[str, str]) -> Path | None:
    """The executable of a package, or of one of its source files; None if the file is no part of it."""
    inner = program.relative_to(manifest.parent).parts if program.suffix == ".rs" else ("src",)
    args = {"examples": ["build", "--examples"], "tests": ["test", "--no-run", "--tests"]}.get(
        inner[0], ["build"]
    )
    found = await artifacts(host, args, manifest.parent, env)
    if own := [each for each in found if os.path.realpath(each.source) == os.path.realpath(program)]:
        return own[-1].executable
    if inner[0] != "src":
        return None
    default = tomllib.loads(read_text(manifest)).get("package", {}).get("default-run")
    found = [each for each in found if default in (None, each.name)]
    return only_executable(found, "Pass a binary's source file as program, or a test id as test.")

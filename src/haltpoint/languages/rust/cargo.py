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
from haltpoint.core.target import Launch
from haltpoint.core.text import read_text
from haltpoint.languages.building import build_failure, find_tool
from haltpoint.languages.launches import LaunchRecorder
from haltpoint.process.system import program_name

_CHATTER = r"(?m)^ +(Compiling|Updating|Locking|Download\w+) .*\n"
_TAKE_VALUES = ("--color", "--config", "-C", "-Z")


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
        raise build_failure("cargo", re.sub(_CHATTER, "", done.stderr))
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


def verb_of(command: Sequence[str]) -> str | None:
    """Such as `test`, if the command is cargo's."""
    if not command or program_name(command[0]) != "cargo":
        return None
    flagged = zip(command[1:], command, strict=False)
    return next(
        (word for word, before in flagged if word[:1] not in "+-" and before not in _TAKE_VALUES), None
    )


async def programs(target: Launch, host: Host) -> list[Launch]:
    """The executables that `cargo run` or `cargo test` would run, with cargo's variables."""
    recorder, words = LaunchRecorder(host), list(target.command)
    after_verb = words.index(str(verb_of(words))) + 1
    runner = f"target.'cfg(all())'.runner={json.dumps(recorder.command, ensure_ascii=False)}"
    words[after_verb:after_verb] = ["--config", runner]
    done = await host.build(words, target.cwd, target.environment())
    if done.code:
        raise build_failure("cargo", re.sub(_CHATTER, "", done.stderr))
    return recorder.launches(target)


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

"""Building with go, for the executable that it makes."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Target
from haltpoint.languages.building import build_failure, find_tool
from haltpoint.languages.go.syntax import GRAMMARS
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.scratch import has_room
from haltpoint.process.system import WINDOWS, split_arguments

OPTIMISED = "_optimised"
"""The key of `adapter_args` under which a profile asks for an ordinary build."""
PROBES = "probes.json"
"""An overlay in the run's scratch folder, if a trace has left one."""
_NO_PROBES = re.compile(r"-(overlay|race|[am]san|cover|gcflags)")


class Optimised(NamedTuple):
    go: str
    env: dict[str, str]


def optimised(target: Target) -> Optimised | None:
    found = target.adapter_args.get(OPTIMISED)
    return found if isinstance(found, Optimised) else None


def is_source(program: Path) -> bool:
    return program.suffix == ".go" or program.name == "go.mod" or program.is_dir()


def declares(file: Path, function: str) -> bool:
    """Whether a file defines a function of that name, other than a method."""
    return any(not each.owners for each in Outline(GRAMMARS[0], source_lines(file)).functions(function))


def probes_for(host: Host, target: Target, flags: Sequence[str], within: Path | None = None) -> Path | None:
    """The overlay of a trace's probes, if it suits this build. Only code `within` a folder is unoptimised."""
    overlay, given = host.scratch() / PROBES, " ".join([*flags, target.environment().get("GOFLAGS") or ""])
    if WINDOWS or _NO_PROBES.search(given) or not overlay.exists():
        return None
    files = map(Path, json.loads(overlay.read_bytes())["Replace"])
    is_outside = within and any(not each.is_relative_to(within) or "vendor" in each.parts for each in files)
    return None if is_outside else overlay


def own_flags(target: Target) -> list[str]:
    flags = target.adapter_args.get("buildFlags") or []
    return list(split_arguments(flags) if isinstance(flags, str) else flags)


async def build(host: Host, target: Target, program: Path, is_test: bool) -> Path:
    """The executable of a package or of its tests, without optimisation unless the target asks for it."""
    folder = program if program.is_dir() else program.parent
    output = host.scratch() / ("program.exe" if WINDOWS else "program")
    verb = ["test", "-c"] if is_test else ["build"]
    how = optimised(target)
    go = [how.go, *verb] if how else [str(find_tool("go", "Go")), *verb, "-gcflags=all=-N -l"]
    go += ["-trimpath=false", "-o", str(output), *own_flags(target)]
    env = {**target.environment(), "PWD": os.path.realpath(folder)}  # Go records paths from it.
    env |= how.env if how else {}
    if not has_room(env.get("GOCACHE") or platformdirs.user_cache_path() / "go-build"):
        env["GOCACHE"] = str(host.scratch() / "go-cache")
    sources = _sources(program, folder, is_test)
    if probes := probes_for(host, target, own_flags(target)):
        done = await host.build([*go, f"-overlay={probes}", *sources], folder, env)
        if done.code:  # The debugger may know an expression that the compiler does not.
            done = await host.build([*go, *sources], folder, env)
    else:
        done = await host.build([*go, *sources], folder, env)
    if done.code or not output.exists():
        raise build_failure("go", done.stdout + done.stderr)
    with output.open("rb") as file:
        is_archive = file.read(7) == b"!<arch>"
    if is_archive and not is_test:
        raise BadRequest(f"{program} is not in a main package. Pass one that is, or a test id as test.")
    return output


def _sources(program: Path, folder: Path, is_test: bool) -> list[str]:
    """The package; or its files, outside a module or in a folder of programs that each have a main."""
    files = [path for path in sorted(folder.glob("*.go")) if is_test or not path.name.endswith("_test.go")]
    mains = [path for path in files if declares(path, "main")]
    in_module = any((each / "go.mod").is_file() for each in (folder, *folder.parents))
    if program in mains and len(mains) > 1:
        return [program.name]
    return ["."] if in_module or not files else [path.name for path in files]

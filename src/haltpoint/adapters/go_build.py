"""Building with go, for the executable that it makes."""

import os
import re
from pathlib import Path

import platformdirs

from haltpoint.adapters import compilers
from haltpoint.adapters.base import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Target
from haltpoint.process.scratch import has_room
from haltpoint.process.system import WINDOWS, split_arguments


def find_test(test: str, cwd: Path) -> tuple[Path, list[str], str | None]:
    """The folder of `TestName`, `FOLDER::TestName` or `FILE::TestName`, its flags, and its function."""
    place, _, name = test.rpartition("::")
    if not place and (cwd / name).exists():
        return cwd / name, [], None
    function = name.partition("/")[0]
    root = cwd / place if (cwd / place).is_dir() else (cwd / place).parent
    declares = re.compile(rf"func {re.escape(function)}\(")
    files = [path for path in project_files(root) if path.name.endswith("_test.go")]
    folders = {path.parent for path in files if any(map(declares.match, source_lines(path)))}
    folders = folders & {root} or folders
    if len(folders) != 1:
        where = ", ".join(sorted(os.path.relpath(each, cwd) for each in folders)[:8])
        raise BadRequest(
            f"{function} is in {where}. Pass FOLDER::{name}."
            if folders
            else f"No Go test under {root} is named {function}."
        )
    pattern = "/".join(f"^{re.escape(part.replace(' ', '_'))}$" for part in name.split("/"))
    # Every test would run before the benchmark.
    selection = ["-test.run", "^$", "-test.bench"] if name.startswith("Benchmark") else ["-test.run"]
    return folders.pop(), [*selection, pattern], function


async def build(host: Host, target: Target, program: Path, is_test: bool) -> Path:
    """The executable of a package or of its tests, without optimisation."""
    folder = program if program.is_dir() else program.parent
    output = host.scratch() / ("program.exe" if WINDOWS else "program")
    flags = target.adapter_args.get("buildFlags") or []
    verb = ["test", "-c"] if is_test else ["build"]
    go = [str(compilers.find_tool("go", "Go")), *verb, "-gcflags=all=-N -l", "-o", str(output)]
    go += split_arguments(flags) if isinstance(flags, str) else flags
    env = {**target.environment(), "PWD": os.path.realpath(folder)}  # Go records paths from it.
    if not has_room(env.get("GOCACHE") or platformdirs.user_cache_path() / "go-build"):
        env["GOCACHE"] = str(host.scratch() / "go-cache")
    done = await host.build([*go, *_sources(program, folder, is_test)], folder, env)
    if done.code or not output.exists():
        raise compilers.build_failure("go", done.stdout + done.stderr)
    if not is_test and output.read_bytes()[:7] == b"!<arch>":
        raise BadRequest(f"{program} is not in a main package. Pass one that is, or a test id as test.")
    return output


def _sources(program: Path, folder: Path, is_test: bool) -> list[str]:
    """The package; or its files, outside a module or in a folder of programs that each have a main."""
    files = [path for path in sorted(folder.glob("*.go")) if is_test or not path.name.endswith("_test.go")]
    mains = [path for path in files if any(line.startswith("func main()") for line in source_lines(path))]
    in_module = any((each / "go.mod").is_file() for each in (folder, *folder.parents))
    if program in mains and len(mains) > 1:
        return [program.name]
    return ["."] if in_module or not files else [path.name for path in files]

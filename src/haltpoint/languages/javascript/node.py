"""Node itself: finding it, getting it to run TypeScript, and opening its inspector."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import psutil

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Attach, Target
from haltpoint.process.system import find_program

_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_INSPECTOR_SECONDS = 5.0


def project_tools(start: Path) -> list[Path]:
    """The folders that hold the commands of a project's packages, the nearest first."""
    return list(filter(os.path.isdir, (each / "node_modules" / ".bin" for each in (start, *start.parents))))


def find_runtime(target: Target) -> Path:
    name = target.runtime or "node"
    local = project_tools(target.cwd)
    found = find_program(str(target.cwd / os.path.expanduser(name)), name, extra_folders=local)
    if found is None:
        raise AdapterMissing(f"{name} is not installed. Install it, or pass its path as runtime.")
    return found


async def runnable(host: Host, program: Path, runtime: str, env: Mapping[str, str]) -> tuple[Path, list[str]]:
    """The file to give Node for a program, and the flags that it needs."""
    if program.suffix not in _TYPESCRIPT or not os.path.basename(runtime).startswith("node"):
        return program, []
    root = next((each for each in program.parents if (each / "tsconfig.json").is_file()), program.parent)
    compiled = _compiled(program, root)
    if compiled and compiled.stat().st_mtime >= program.stat().st_mtime:
        return compiled, []
    if loader := typescript_loader(program):
        return program, loader
    offered = (await host.build([runtime, "--help"], program.parent, env)).stdout
    for flag in ("--experimental-transform-types", "--no-strip-types", "--no-experimental-strip-types"):
        if flag in offered:
            return program, [
                "--disable-warning=ExperimentalWarning",
                *([flag] if "transform" in flag else []),
            ]
    state = "has changed since it was compiled" if compiled else "is not compiled"
    raise BadRequest(
        f"{program.name} {state}, and this Node cannot run TypeScript. "
        "Run tsc with sourceMap on, install tsx in the project, or pass Node 22.7 or newer as runtime."
    )


def typescript_loader(program: Path) -> list[str]:
    """The flags that load the project's own tsx or ts-node, if the program needs one and there is one."""
    # Node would look for these from the working folder, which may be outside the project.
    for folder in (each / "node_modules" for each in program.parents if program.suffix in _TYPESCRIPT):
        if (tsx := folder / "tsx" / "dist" / "loader.mjs").is_file():
            return ["--import", tsx.as_uri()]
        if (folder / "ts-node").is_dir():
            return ["--require", str(folder / "ts-node" / "register")]
    return []


def _compiled(source: Path, root: Path) -> Path | None:
    """The JavaScript file whose source map names `source`."""
    for path in project_files(root):
        if path.name in (f"{source.stem}.{kind}.map" for kind in ("js", "mjs", "cjs")):
            try:
                mapping = json.loads("\n".join(source_lines(path)))
                named = [
                    path.parent / (mapping.get("sourceRoot") or "") / each for each in mapping["sources"]
                ]
            except (ValueError, KeyError, TypeError, AttributeError):
                continue
            if os.path.realpath(source) in map(os.path.realpath, named) and path.with_suffix("").is_file():
                return path.with_suffix("")
    return None


async def open_inspector(host: Host, target: Attach, *, stays_open: bool = True) -> int:
    """The loopback port on which a running Node process takes a debugger."""
    process = psutil.Process(target.process_id)
    options = process.cmdline()
    with contextlib.suppress(psutil.Error):
        options.insert(0, process.environ().get("NODE_OPTIONS", ""))  # The command line overrides it.
    asked = re.findall(r"--inspect(?:(?:-brk|-wait)?=|-port[= ])(?:\S+:)?(\d+)\b(?!\.)", " ".join(options))
    wanted = int(asked[-1]) if asked else 9229

    def ports() -> set[int]:
        return {
            each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
        }

    before = ports()
    if wanted in before:
        return wanted
    command = [str(find_runtime(target)), "-e", f"process._debugProcess({process.pid})"]
    done = await host.build(command, target.cwd, target.environment())
    deadline = asyncio.get_running_loop().time() + _INSPECTOR_SECONDS
    # Nothing announces that another process has started to listen.
    while not done.code and asyncio.get_running_loop().time() < deadline:
        if opened := ports() - before:
            if stays_open:
                host.note(f"Node's inspector now listens on 127.0.0.1:{min(opened)}, until the program ends.")
            return min(opened)
        await asyncio.sleep(0.02)
    reason = done.stderr.strip()[-300:] or f"port {wanted} may be taken"
    raise AdapterFailed(
        f"Process {process.pid} did not open its inspector: {reason}. Start it with --inspect=PORT."
    )

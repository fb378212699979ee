"""Node itself: finding it, getting it to run TypeScript, and opening its inspector."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import psutil

from haltpoint.adapters.base import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest
from haltpoint.core.sources import project_files, source_lines
from haltpoint.core.target import Target
from haltpoint.process.system import find_program

_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_COMMENT = re.compile(r"^\s*/\*.*?(?:\*/|\Z)", re.DOTALL | re.MULTILINE)
_STATEMENT = re.compile(
    r"(?!(export\s+(default\s+)?)?(async\s+)?(function|class|abstract|interface|type|declare|enum|namespace)\b"
    r"|import\b|export\s*[{*]|(let|var)\s+[^=]*$)[\w$(\[]"
)
_EXPECTS_ERROR = re.compile(r"\btry\s*\{.*\bcatch\b|\b(throws|rejects|toThrow\w*)\s*[(.]|\.catch\(")
_INSPECTOR_SECONDS = 5.0


def find_runtime(target: Target) -> Path:
    name = target.runtime or "node"
    local = [folder / "node_modules" / ".bin" for folder in (target.cwd, *target.cwd.parents)]
    found = find_program(str(target.cwd / os.path.expanduser(name)), name, extra_folders=local)
    if found is None:
        raise AdapterMissing(f"{name} is not installed. Install it, or pass its path as runtime.")
    return found


def pattern(text: str) -> str:
    """A JavaScript regular expression for exactly that text."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def first_statement(program: Path) -> int | None:
    """The first line that runs when a file is loaded, going by its indentation."""
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(source_lines(program)[:5000]))
    return next((number for number, line in enumerate(text.split("\n"), 1) if _STATEMENT.match(line)), None)


def is_module(program: Path) -> bool:
    lines = source_lines(program)[:5000]
    return program.suffix in (".mjs", ".mts") or any(re.match(r"(import|export|await) ", n) for n in lines)


def mapped_files(program: Path) -> list[str]:
    """Patterns for the compiled files of a project, if the program is one; searching for them takes time."""
    if not any("sourceMappingURL=" in line for line in source_lines(program)[-5:]):
        return []
    marks = ("tsconfig.json", "package.json")
    roots = (each for each in program.parents if any(os.path.isfile(each / name) for name in marks))
    return [f"{next(roots, program.parent).as_posix()}/**/*.(m|c|)js", "!**/node_modules/**"]


def is_guarded(path: str, line: int) -> bool:
    """Whether a line lies under a `catch`, or in a call that expects an error, going by indentation."""
    lines = source_lines(path)
    if not 0 < line <= len(lines):
        return False
    if _EXPECTS_ERROR.search(lines[line - 1]):
        return True
    depth = _indentation(lines[line - 1])
    for number in range(line - 2, max(line - 500, -1), -1):
        text = lines[number]
        if text.strip() and _indentation(text) < depth:
            depth = _indentation(text)
            after = (each for each in lines[line : line + 500] if each.strip())
            closing = next((each for each in after if _indentation(each) <= depth), "")
            is_try = re.match(r"\s*try\b", text) and "catch" in closing
            if is_try or _EXPECTS_ERROR.search(text) or ".catch(" in closing + next(after, "").strip()[:7]:
                return True
    return False


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


async def runnable(host: Host, program: Path, runtime: str, env: Mapping[str, str]) -> tuple[Path, list[str]]:
    """The file to give Node for a program, and the flags that it needs."""
    if program.suffix not in _TYPESCRIPT or not os.path.basename(runtime).startswith("node"):
        return program, []
    root = next((each for each in program.parents if (each / "tsconfig.json").is_file()), program.parent)
    compiled = _compiled(program, root)
    if compiled and compiled.stat().st_mtime >= program.stat().st_mtime:
        return compiled, []
    # Node would look for these from the working folder, which may be outside the project.
    for folder in (each / "node_modules" for each in program.parents):
        if (tsx := folder / "tsx" / "dist" / "loader.mjs").is_file():
            return program, ["--import", tsx.as_uri()]
        if (folder / "ts-node").is_dir():
            return program, ["--require", str(folder / "ts-node" / "register")]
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


async def open_inspector(host: Host, target: Target) -> int:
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
            host.note(f"Node's inspector now listens on 127.0.0.1:{min(opened)}, until the program ends.")
            return min(opened)
        await asyncio.sleep(0.02)
    reason = done.stderr.strip()[-300:] or f"port {wanted} may be taken"
    raise AdapterFailed(
        f"Process {process.pid} did not open its inspector: {reason}. Start it with --inspect=PORT."
    )

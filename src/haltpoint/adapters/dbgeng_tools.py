"""Where Debugging Tools for Windows are, and where they are to look for symbols."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from haltpoint.adapters import finding
from haltpoint.core.errors import AdapterMissing
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Dump, Launch
from haltpoint.process.system import which

HOW_TO_GET = "Install Debugging Tools for Windows (the Windows SDK or WinDbg), or set cdb_path and kd_path."
_FOLDERS = (
    ("ProgramFiles(x86)", "Windows Kits/*/Debuggers/{processor}"),
    ("ProgramFiles", "Windows Kits/*/Debuggers/{processor}"),
    ("LOCALAPPDATA", "Microsoft/WindowsApps"),  # WinDbg's aliases, such as cdbX64.exe
    ("ProgramFiles", "WindowsApps/Microsoft.WinDbg*/{package}"),
)


def find_tool(tool: str, settings: Settings, processor: str | None = None) -> Path | None:
    """cdb or kd. A program is best debugged by the build for its own processor: x86, x64 or arm64."""
    if named := getattr(settings, f"{tool}_path"):
        path = os.path.abspath(os.path.expanduser(named))
        if found := (_inside(path, tool) if os.path.isdir(path) else which(path, "")):
            return Path(found)
        raise AdapterMissing(
            f"The setting {tool}_path, {named[:300]}, is not {tool} or its folder. {HOW_TO_GET}"
        )
    return next((Path(each) for each in _candidates(tool, settings, processor) if each), None)


def _inside(folders: str, *names: str) -> str | None:
    return next(filter(None, (which(name + end, folders) for name in names for end in (".exe", ""))), None)


def _candidates(tool: str, settings: Settings, processor: str | None) -> Iterator[str | None]:
    for other in filter(None, (settings.cdb_path, settings.kd_path)):
        path = os.path.abspath(os.path.expanduser(other))
        yield _inside(path if os.path.isdir(path) else os.path.dirname(path), tool)
    own = {"x86": "x86", "arm64": "arm64", "aarch64": "arm64"}.get(platform.machine().lower(), "x64")
    if processor and processor != own:
        yield from _installed(tool, processor)
    yield _inside(os.pathsep.join(os.get_exec_path()), tool)
    yield from _installed(tool, own)


def _installed(tool: str, processor: str) -> Iterator[str | None]:
    for variable, inner in _FOLDERS:
        if root := os.environ.get(variable):
            pattern = inner.format(processor=processor, package=processor.replace("x64", "amd64"))
            for folder in finding.newest_in(root, pattern):
                yield _inside(str(folder), tool, tool + processor.upper())


def require(settings: Settings, tool: str, what: str, processor: str | None = None) -> Path:
    """Raises AdapterMissing, which says that `what` needs it."""
    if found := find_tool(tool, settings, processor):
        return found
    raise AdapterMissing(f"{what} needs {tool}.exe, which was not found. {HOW_TO_GET}")


def symbol_path(target: Launch | Attach | Dump, settings: Settings) -> str:
    """It is never empty, since DbgEng would then ask Microsoft's server unbidden."""
    files = (
        [target.program, target.file]
        if isinstance(target, Dump)
        else []
        if target.server
        else [target.program]
    )
    near = [each.parent for each in files if each]
    parts = [str(each) for each in (*near, target.cwd)]
    for entry in (*(() if isinstance(target, Launch) else target.symbol_paths), *settings.symbol_paths):
        for part in (
            [entry] if os.path.exists(target.cwd / entry) else filter(None, map(str.strip, entry.split(";")))
        ):
            path = target.cwd / os.path.expanduser(part)
            if "*" in part or "://" in part:
                parts.append(part if "*" in part else f"srv*{part}")
            else:
                parts.append(str(path.parent if os.path.isfile(path) else path))
    usable = [each for each in parts if ";" not in each and not each.lower().startswith("debuginfod*")]
    inherited = target.environment().get("_NT_SYMBOL_PATH")
    return ";".join(dict.fromkeys([*usable, *filter(None, [inherited])])) or "."

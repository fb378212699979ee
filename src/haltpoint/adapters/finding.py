"""Where debuggers are kept: our own folder, PATH, the usual install folders, and editors' extensions."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from haltpoint.core.folders import adapters_folder
from haltpoint.process.system import find_program

_EDITORS = (
    ".vscode",
    ".vscode-server",
    ".vscode-insiders",
    ".vscode-oss",
    ".cursor",
    ".cursor-server",
    ".windsurf",
)
_MASON = "~/.local/share/nvim/mason/packages"


def installed(adapter: str, inner: str) -> Iterator[Path]:
    """The file at `inner` in the adapter's release, where haltpoint or Neovim's Mason has unpacked it."""
    for folder in (adapters_folder() / adapter, *_newest_first(os.path.expanduser(f"{_MASON}/{adapter}*"))):
        yield from (path for path in (folder / inner, folder / f"{inner}.exe") if os.path.isfile(path))


def on_path(*names: str, also: Sequence[str] = ()) -> Iterator[Path]:
    """Each of the programs under its plain name, then under versioned ones such as `lldb-dap-19`.

    `also` holds patterns for further folders.
    """
    extra = [
        folder
        for pattern in also
        for folder in _newest_first(os.path.expanduser(os.path.expandvars(pattern)))
    ]
    for name in names:
        if found := find_program(name, extra_folders=extra):
            yield found
    for name in names:
        for folder in dict.fromkeys([*os.get_exec_path(), "/usr/local/bin", "/usr/bin"]):
            for path in _newest_first(os.path.join(glob.escape(folder), f"{name}*")):
                if re.fullmatch(r"(-?[\d.]+)?(\.exe)?", path.name[len(name) :]) and os.access(path, os.X_OK):
                    yield path


def in_extensions(extension: str, inner: str) -> Iterator[Path]:
    """The file at `inner` in each installed version of a VS Code extension, the newest first."""
    roots = [
        os.environ.get("VSCODE_EXTENSIONS"),
        *(os.path.expanduser(f"~/{name}/extensions") for name in _EDITORS),
    ]
    for root in filter(None, roots):
        for folder in _newest_first(os.path.join(glob.escape(root), f"{extension}-*")):
            yield from (path for path in (folder / inner, folder / f"{inner}.exe") if os.path.isfile(path))


def newest_in(root: str, pattern: str) -> list[Path]:
    return _newest_first(os.path.join(glob.escape(root), pattern))


def _newest_first(pattern: str) -> list[Path]:
    if os.name == "nt" and not Path(pattern).is_absolute():  # There any user may make a folder /usr.
        return []
    paths = sorted(
        glob.glob(pattern), key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True
    )
    return [Path(path) for path in paths]

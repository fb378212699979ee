"""Finds debuggers in our own folder, on PATH, in the usual install folders, and in editors' extensions."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from haltpoint.core.folders import adapters_folder
from haltpoint.process.system import find_program

_EDITORS = ("vscode", "vscode-server", "vscode-insiders", "vscode-oss", "cursor", "cursor-server", "windsurf")
_MASON = "~/.local/share/nvim/mason/packages"


def installed(adapter: str, inner: str) -> Iterator[Path]:
    """The file at `inner` in the adapter's release, where haltpoint or Neovim's Mason has unpacked it."""
    masons = _newest_first(os.path.expanduser(f"{_MASON}/{adapter}*"))
    return _files_in([adapters_folder() / adapter, *masons], inner)


def on_path(*names: str, also: Sequence[str] = ()) -> Iterator[Path]:
    """Each of the programs under its plain name, then under versioned ones such as `lldb-dap-19`.

    `also` holds patterns for further folders.
    """
    patterns = (os.path.expanduser(os.path.expandvars(each)) for each in also)
    extra = [folder for pattern in patterns for folder in _newest_first(pattern)]
    for name in names:
        if found := find_program(name, extra_folders=extra):
            yield found
    for name in names:
        for folder in dict.fromkeys([*os.get_exec_path(), "/usr/local/bin", "/usr/bin"]):
            for path in newest_in(folder, f"{name}*"):
                if re.fullmatch(r"(-?[\d.]+)?(\.exe)?", path.name[len(name) :]) and os.access(path, os.X_OK):
                    yield path


def in_extensions(extension: str, inner: str) -> Iterator[Path]:
    """The file at `inner` in each installed version of a VS Code extension, the newest first."""
    usual = (os.path.expanduser(f"~/.{name}/extensions") for name in _EDITORS)
    for root in filter(None, [os.environ.get("VSCODE_EXTENSIONS"), *usual]):
        yield from _files_in(newest_in(root, f"{extension}-*"), inner)


def _files_in(folders: Sequence[Path], inner: str) -> Iterator[Path]:
    return filter(os.path.isfile, (folder / name for folder in folders for name in (inner, f"{inner}.exe")))


def newest_in(root: str, pattern: str) -> list[Path]:
    """The paths in a folder that match a pattern, those with the highest version numbers first."""
    return _newest_first(os.path.join(glob.escape(root), pattern))


def _newest_first(pattern: str) -> list[Path]:
    if os.name == "nt" and not Path(pattern).is_absolute():  # There any user may make a folder /usr.
        return []
    paths = map(Path, glob.glob(pattern))
    return sorted(paths, key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))], reverse=True)

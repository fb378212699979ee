"""Toolchains that are installed but not on PATH, as when a desktop client starts the server."""

import glob
import os
import re

from haltpoint.process.system import find_program, which

_PROGRAMS = "go cargo node npm pnpm yarn bun java mvn gradle uv poetry dotnet ruby bundle cmake ninja make cc"
_HOMES = ("JAVA_HOME", "MAVEN_HOME", "GOROOT", "CARGO_HOME", "VOLTA_HOME")
_MANAGED = ("~/.sdkman/candidates/*/current/bin", "~/.local/share/fnm/aliases/default/bin", "~/.bun/bin")


def complete_path() -> None:
    """Adds the folder of each toolchain that PATH lacks, at its end: what it found before, it still finds."""
    folders = [os.path.join(home, "bin") for name in _HOMES if (home := os.environ.get(name))]
    folders += [found for each in _MANAGED for found in sorted(glob.glob(os.path.expanduser(each)))]
    folders += _nvm_folders()
    for name in _PROGRAMS.split():
        listed = os.get_exec_path() if os.environ.get("PATH") != "" else []
        if not which(name, os.pathsep.join(listed)) and (
            program := find_program(name, extra_folders=folders)
        ):
            os.environ["PATH"] = os.pathsep.join([*listed, str(program.parent)])


def _nvm_folders() -> list[str]:
    """Those of the default version if it is given as a number, and then the newest first."""
    root = os.environ.get("NVM_DIR") or os.path.expanduser("~/.nvm")
    try:
        with open(os.path.join(root, "alias", "default"), encoding="utf-8", errors="replace") as file:
            default = re.findall(r"\d+", file.read(100))
    except OSError:
        default = []

    def rank(folder: str) -> tuple[bool, list[int]]:
        version = re.findall(r"\d+", os.path.basename(os.path.dirname(folder)))
        return version[: len(default)] == default, list(map(int, version))

    return sorted(glob.glob(os.path.join(glob.escape(root), "versions/node/*/bin")), key=rank, reverse=True)

"""Finds the interpreters, and fetches the pinned packages into a cache outside the checkout."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

PYTHON_TOOLS = ("coverage==7.18.1", "pytest==9.2.0", "pytest-asyncio==1.5.0", "freezegun==1.5.5")


class Unusable(Exception):
    """A subject cannot run here. The message says why."""


def cache() -> Path:
    tools = os.environ.get("HALTPOINT_CI_TOOLS") or Path.home() / ".cache" / "haltpoint-ci"
    return Path(tools, "unchanged").resolve()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@functools.cache
def interpreter(version: str) -> str:
    """A Python of that version with CPython's own tests, which conda's and Debian's builds leave out."""
    name = f"python{version}"
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    on_path = [Path(folder, name) for folder in os.get_exec_path()]
    for path in (*sorted(pyenv.glob(f"{version}.*/bin/{name}")), *on_path):
        if path.exists():
            try:
                return output_of(
                    path, "-c", "import sys, test.test_bisect; print(sys._base_executable)"
                ).strip()
            except Unusable:
                continue
    raise Unusable(f"no {name} on PATH or in pyenv has the `test` package")


def python(version: str) -> Path:
    """The interpreter of an environment with `PYTHON_TOOLS`."""
    base = interpreter(version)

    def build(folder: Path) -> None:
        output_of(base, "-m", "venv", "--without-pip", folder)
        output_of(base, "-m", "pip", "--python", folder / "bin" / "python", "install", *PYTHON_TOOLS)

    return built(cache() / f"python{version}-{digest(base, PYTHON_TOOLS)}", build) / "bin" / "python"


def sdist(name: str, version: str, python_version: str) -> Path:
    def build(folder: Path) -> None:
        pip = (interpreter(python_version), "-m", "pip")
        output_of(*pip, "download", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={version}")
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")

    return built(cache() / f"{name}-{version}", build) / f"{name}-{version}"


def npm_package(name: str, version: str, test_dependencies: Sequence[str]) -> Path:
    """A copy outside `node_modules`, where it is a project's own code."""

    def build(folder: Path) -> None:
        flags = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
        output_of("npm", "install", *flags, f"{name}@{version}", *test_dependencies)
        shutil.copytree(folder / "node_modules" / name, folder / name)

    return built(cache() / f"{name}-{version}-{digest(test_dependencies)}", build) / name


@functools.cache
def node_version() -> str:
    return output_of("node", "--version").strip()


def built(folder: Path, build: Callable[[Path], None]) -> Path:
    """The folder, which `build` fills once."""
    if sys.platform == "win32":
        raise Unusable("the harness needs a POSIX system")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
    return folder


def output_of(*argv: str | Path) -> str:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=300, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unusable(f"{argv[0]} did not run: {error}") from error
    if done.returncode:
        raise Unusable(f"{' '.join(map(str, argv))} failed: {done.stderr.strip()[-300:]}")
    return done.stdout

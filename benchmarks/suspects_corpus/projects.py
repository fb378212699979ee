"""Builds each case's project from the registries, in a cache outside the checkout.

A project is the fixed release, whose tests show the bug, with the source of the faulty release put back.
"""

import json
import shutil
import sys
import tarfile
from collections.abc import Sequence
from pathlib import Path

from _servers import tools_folder
from unchanged_harness.environments import built, digest, output_of

from suspects_corpus.cases import SHARED, Case, shared_folder

PYTEST = "pytest==8.4.2"
"""Later ones refuse the release of `packaging` that one case needs."""
BUILDERS = ("pip==25.2", "setuptools==75.8.0", "setuptools-scm==8.1.0", "flit-core==3.12.0")
"""pip reads an sdist's metadata as it downloads it."""


def cache() -> Path:
    return tools_folder().resolve() / "suspects"


def prepare(case: Case) -> dict[str, str]:
    """The arguments of `compare` for that case."""

    def build(folder: Path) -> None:
        if case.set == SHARED:
            shutil.copyfile(shared_folder() / case.slug / "test_bug.py", folder / "test_bug.py")
        else:
            _assemble(case, folder)

    recipe = digest(case.package, case.faulty, case.fixed, case.sources, case.requirements)
    project = built(cache() / (case.slug if case.set == SHARED else f"{case.slug}-{recipe}"), build)
    arguments = {"test": case.test, "cwd": str(project)}
    if case.language == "python":
        roots = [] if case.set == SHARED else [str(project), str(project / "src")]
        arguments["runtime"] = str(_python([PYTEST, *case.requirements], roots))
    return arguments


def _assemble(case: Case, project: Path) -> None:
    fetch_fixed, fetch_faulty = RELEASES[case.language]
    _copy(fetch_fixed(case.package, case.fixed), project)
    faulty = fetch_faulty(case.package, case.faulty)
    for source in case.sources:
        if (project / source).is_dir():
            shutil.rmtree(project / source)
        # A wheel has no `src` folder.
        _copy(
            faulty / (source.removeprefix("src/") if case.language == "python" else source), project / source
        )
    if case.language == "javascript":
        (project / "node_modules").symlink_to(_node_modules(case.requirements))
    elif case.language == "go":
        if not (project / "go.mod").exists():
            output_of("go", "-C", project, "mod", "init", case.package)
        output_of("go", "-C", project, "mod", "download")


def _copy(source: Path, target: Path) -> None:
    """Without the permissions, since Go's module cache is read-only."""
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            _copy(child, target / child.name)
    else:
        shutil.copyfile(source, target)


def _uv() -> str | Path:
    return shutil.which("uv") or tools_folder() / "runners" / "venv" / "bin" / "uv"


def _python(requirements: Sequence[str], roots: Sequence[str] = ()) -> Path:
    """The interpreter of an environment with those packages, which also imports from `roots`."""

    def build(folder: Path) -> None:
        output_of(_uv(), "venv", "--python", sys.executable, folder)
        output_of(_uv(), "pip", "install", "--python", folder / "bin" / "python", *requirements)
        packages = next(folder.glob("lib/*/site-packages"))
        (packages / "project.pth").write_text("\n".join(roots), encoding="utf-8")

    return built(cache() / f"python-{digest(sys.version, requirements, roots)}", build) / "bin" / "python"


def _node_modules(requirements: Sequence[str]) -> Path:
    def build(folder: Path) -> None:
        flags = ("--ignore-scripts", "--no-audit", "--no-fund")
        output_of("npm", "install", "--prefix", folder, *flags, *requirements)

    return built(cache() / f"node-{digest(requirements)}", build) / "node_modules"


def _unpacked(name: str, *download: str | Path) -> Path:
    """The one folder in an archive. `download` is a command that lacks only where to save the archive."""

    def build(folder: Path) -> None:
        output_of(*download, folder)
        with tarfile.open(next(folder.glob("*gz"))) as archive:
            archive.extractall(folder / "tree", filter="data")

    return next((built(cache() / "releases" / name.replace("/", "+"), build) / "tree").iterdir())


def _sdist(name: str, version: str) -> Path:
    pip = (_python(BUILDERS), "-m", "pip", "download", "--no-deps", "--no-build-isolation")
    return _unpacked(f"sdist-{name}-{version}", *pip, "--no-binary", name, f"{name}=={version}", "--dest")


def _wheel(name: str, version: str) -> Path:
    def build(folder: Path) -> None:
        flags = ("--python", sys.executable, "--no-deps", "--target", folder)
        output_of(_uv(), "pip", "install", *flags, f"{name}=={version}")

    return built(cache() / "releases" / f"wheel-{name}-{version}", build)


def _npm_package(name: str, version: str) -> Path:
    return _unpacked(f"npm-{name}-{version}", "npm", "pack", f"{name}@{version}", "--pack-destination")


def _go_module(name: str, version: str) -> Path:
    return Path(json.loads(output_of("go", "mod", "download", "-json", f"{name}@{version}"))["Dir"])


RELEASES = {
    "python": (_sdist, _wheel),
    "javascript": (_npm_package, _npm_package),
    "go": (_go_module, _go_module),
}
"""How to get the fixed release, and the faulty one."""

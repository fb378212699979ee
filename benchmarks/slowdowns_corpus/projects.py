"""Makes a project for a program and one release of its package, in a cache outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

from _servers import tools_folder
from unchanged_harness.environments import built, digest, output_of

PROGRAMS = Path(__file__).resolve().parent / "programs"
_COPY_JAR = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def _python(program: Path, package: str, version: str) -> None:
    venv = program.with_name(".venv")
    output_of(sys.executable, "-m", "venv", "--without-pip", venv)
    output_of(sys.executable, "-m", "pip", "--python", venv, "install", f"{package}=={version}")


def _node(program: Path, package: str, version: str) -> None:
    flags = ("--ignore-scripts", "--no-audit", "--no-fund", "--save-exact")
    output_of("npm", "install", "--prefix", program.parent, *flags, f"{package}@{version}")


def _go(program: Path, package: str, version: str) -> None:
    module = f"module example\n\ngo 1.22\n\nrequire {package} {version}\n"
    program.with_name("go.mod").write_text(module, encoding="utf-8")
    output_of("go", "-C", program.parent, "build", "-mod=mod", "-o", os.devnull)


def _java(program: Path, package: str, version: str) -> None:
    folder = program.parent
    output_of("mvn", "-q", _COPY_JAR, f"-Dartifact={package}:{version}", f"-DoutputDirectory={folder}")
    output_of("javac", "-g", "-cp", next(folder.glob("*.jar")), program)


_INSTALLERS = {".py": _python, ".js": _node, ".go": _go, ".java": _java}


def target(program: str, package: str = "", version: str = "") -> dict[str, object]:
    """The parameters that run the program, in a project that has the release installed."""
    source = PROGRAMS / program

    def build(folder: Path) -> None:
        shutil.copy(source, folder)
        if package:
            _INSTALLERS[source.suffix](folder / program, package, version)

    name = f"{source.stem}-{version}-{digest(source.read_bytes(), package)}"
    folder = built(tools_folder().resolve() / "slowdowns" / name, build)
    if source.suffix == ".java":
        classes = os.pathsep.join([".", *(jar.name for jar in folder.glob("*.jar"))])
        return {"cwd": str(folder), "command": ["java", "-cp", classes, source.stem]}
    return {"cwd": str(folder), "program": program}

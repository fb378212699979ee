"""Finds the Java that runs a program, and a JDK that can compile and debug it."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from haltpoint.adapters import finding
from haltpoint.core.errors import AdapterMissing, BadRequest
from haltpoint.core.target import Target
from haltpoint.process.system import WINDOWS, find_program, program_name, which

OLDEST = 17
HOW_TO_GET = (
    f"Install a JDK, {OLDEST} or newer (a JRE will not do), and put its bin on PATH or set JAVA_HOME."
)
_USUAL_HOMES = (
    ("/usr/lib/jvm", "*"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("/opt/homebrew/opt", "openjdk*/libexec/openjdk.jdk/Contents/Home"),
    ("~/.sdkman/candidates/java", "*"),
    ("~/.jdks", "*"),
    ("$ProgramFiles", "*/jdk*"),
)


@dataclass(frozen=True)
class Jdk:
    """One installation of Java. It may be a mere runtime: see `has_compiler`."""

    home: Path

    def tool(self, name: str) -> Path:
        """Where it has, or would have, a program such as `javac` or `jcmd`."""
        return self.home / "bin" / (f"{name}.exe" if WINDOWS else name)

    @property
    def java(self) -> Path:
        return self.tool("java")

    @property
    def has_compiler(self) -> bool:
        return os.path.isfile(self.tool("javac"))

    @property
    def release(self) -> str:
        """Its whole version, such as 17.0.9. Empty if it does not say."""
        folder = self.home.parent if self.home.name == "jre" else self.home  # Java 8 nests its runtime.
        with contextlib.suppress(OSError):
            text = (folder / "release").read_text(encoding="utf-8", errors="replace")
            if found := re.search(r'(?m)^JAVA_VERSION="([^"]*)"', text):
                return found[1]
        return ""

    @property
    def version(self) -> int | None:
        """Its major version."""
        found = re.match(r"(?:1\.)?(\d+)", self.release)
        return int(found[1]) if found else None


def of_executable(java: Path | str) -> Jdk:
    """The installation that a `java` executable, or a link to one, belongs to."""
    return Jdk(Path(os.path.realpath(java)).parent.parent)


def find_java(target: Target) -> Jdk:
    """What runs the target: its `runtime` (a `java` or its home), else JAVA_HOME, PATH or a usual folder."""
    if target.runtime:
        named = target.cwd / os.path.expanduser(target.runtime)
        java = find_program(str(Jdk(named).java), str(named), target.runtime)
        is_java = java is not None and program_name(str(java)) in ("java", "javaw")
        if not (java and is_java and os.path.isfile(of_executable(java).java)):
            raise BadRequest(f"The runtime {target.runtime} is no Java. Pass a JDK's folder, or its java.")
        return of_executable(java)
    if found := next(installed(target.environment()), None):
        return found
    raise AdapterMissing(f"There is no java. {HOW_TO_GET}")


def find_jdk(target: Target | None = None) -> Jdk:
    """A JDK that is new enough for the bridge: the target's own Java, if that is one."""
    found = list(installed(target.environment() if target else os.environ))
    if target and target.runtime:
        found.insert(0, find_java(target))
    for each in found:
        if each.has_compiler and (each.version or OLDEST) >= OLDEST:
            return each
    if not found:
        raise AdapterMissing(f"There is no java. {HOW_TO_GET}")
    lack = f"is Java {found[0].version}" if found[0].has_compiler else "is a JRE, without a compiler"
    raise AdapterMissing(f"{found[0].home} {lack}. {HOW_TO_GET}")


def installed(env: Mapping[str, str]) -> Iterator[Jdk]:
    """That of JAVA_HOME, that on PATH, and then those in the usual folders, the newest first."""
    homes = [Path(home)] if (home := env.get("JAVA_HOME")) else []
    # A version manager's shim, like the stub on macOS, lies in no installation.
    if (java := which("java", env.get("PATH", ""))) and of_executable(java).release:
        homes.append(of_executable(java).home)
    for root, pattern in _USUAL_HOMES:
        homes += finding.newest_in(os.path.expanduser(os.path.expandvars(root)), pattern)
    distinct = dict.fromkeys(Jdk(Path(os.path.realpath(each))) for each in homes)
    return (each for each in distinct if os.path.isfile(each.java))

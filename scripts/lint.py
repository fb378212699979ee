"""Sets up `.venv`, then checks style, formatting, types, the layers and the Java. Every check runs."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

from _environment import CHECKOUT, PROGRAMS, prepare, run

POSIX_ONLY = r"--exclude=(process/(blocked|guard|guard_connection|pipes|posix)|cli/(forking|resident))\.py"
CHECKS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["mypy", "--platform", "win32", "--cache-dir=.mypy_cache/win32", "--follow-imports=silent", POSIX_ONLY],
    ["mypy", "scripts", "examples", "benchmarks"],
    ["lint-imports"],
]
OLDEST_JDK = 17


def find_javac() -> str | None:
    """A compiler that runs, and is new enough. macOS has a `javac` even where there is no JDK."""
    javac = shutil.which("javac")
    if not javac:
        return None
    printed = subprocess.run([javac, "-version"], capture_output=True, encoding="utf-8", check=False).stdout
    version = re.search(r"javac (\d+)", printed)
    return javac if version and int(version[1]) >= OLDEST_JDK else None


def compile_bridge() -> int:
    """The exit code of compiling the Java bridge with all warnings as errors. In CI, a JDK must be there."""
    javac = find_javac()
    if not javac:
        print(f"The Java bridge is not checked: no javac {OLDEST_JDK} or newer is on PATH.", file=sys.stderr)
        return 1 if os.environ.get("CI") or os.environ.get("HALTPOINT_REQUIRE_DEBUGGERS") else 0
    files = sorted((CHECKOUT / "src" / "haltpoint" / "bridges" / "java").glob("*.java"))
    with tempfile.TemporaryDirectory() as classes:
        strict = ["--release", str(OLDEST_JDK), "-encoding", "UTF-8", "-Xlint:all", "-Werror"]
        return run(javac, *strict, "-cp", classes, "-d", classes, *files)


if __name__ == "__main__":
    prepare("lint")
    codes = [run(PROGRAMS / program, *arguments) for program, *arguments in CHECKS]
    codes.append(compile_bridge())
    sys.exit(1 if any(codes) else 0)

"""Finds a JDK, and compiles the bridge in `bridges/java` with it, once for each version of its source."""

import contextlib
import glob
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.folders import cache_folder
from haltpoint.core.target import environment
from haltpoint.process.system import find_program

OLDEST = 17
SOURCE = Path(__file__).parent.parent / "bridges" / "java"
OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
"""They are meant for the program: an agent or a heap size in them would harm the bridge."""

_HOMES = (
    "/usr/lib/jvm/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*",
    "~/.sdkman/candidates/java/*",
    "~/.jdks/*",
    "$ProgramFiles/*/jdk*",
)
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
_ERROR_CHARS = 1500


def find_java(runtime: str | None = None) -> Path | None:
    """The `java` of a JDK that can run the bridge. The program's own comes first: it reads its classes."""
    return next((java for java in _candidates(runtime) if _is_fit(java)), None)


def _candidates(runtime: str | None) -> Iterator[Path]:
    home = os.environ.get("JAVA_HOME")
    named = (runtime, home and os.path.join(home, "bin", "java"), "java")
    yield from (found.resolve() for name in named if name and (found := find_program(name)))
    for pattern in (os.path.expanduser(os.path.expandvars(each)) for each in _HOMES):
        for folder in sorted(glob.glob(f"{pattern}/bin") if os.path.isabs(pattern) else (), reverse=True):
            if found := find_program(os.path.join(folder, "java")):
                yield found.resolve()


def _is_fit(java: Path) -> bool:
    return java.stem == "java" and _javac(java).exists() and _version(java) >= OLDEST


def _javac(java: Path) -> Path:
    return java.with_stem("javac")


def _version(java: Path) -> int:
    try:
        release = (java.parent.parent / "release").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return 0
    found = re.search(r'^JAVA_VERSION="(\d+)', release, re.MULTILINE)
    return int(found[1]) if found else 0


async def bridge_command(java: Path, host: Host) -> list[str]:
    """The command that starts the bridge, which is compiled first if the cache lacks it."""
    files = sorted(SOURCE.glob("*.java"))
    digest = hashlib.sha256(b"\0".join(each.read_bytes() for each in files)).hexdigest()[:16]
    classes = cache_folder() / f"jdi-{_version(java)}-{digest}"
    if not classes.exists():
        host.progress("compiling the Java bridge, once")
        classes = await _compile(java, files, classes, host)
    return [str(java), *_QUICK_START, "-cp", str(classes), "haltpoint.Bridge"]


async def _compile(java: Path, files: list[Path], classes: Path, host: Host) -> Path:
    """The folder of the classes. It appears in the cache whole, so calls at the same time do no harm."""
    try:
        classes.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="jdi-draft-", dir=classes.parent))
    except OSError:
        draft = Path(tempfile.mkdtemp(dir=host.scratch()))
    host.defer(lambda: shutil.rmtree(draft, ignore_errors=True))
    # Concatenation by invokedynamic would cost every start some tens of milliseconds.
    flags = [
        *(f"-J{each}" for each in _QUICK_START),
        "-encoding",
        "UTF-8",
        "-proc:none",
        "-XDstringConcat=inline",
    ]
    argv = [str(_javac(java)), *flags, "-cp", str(draft), "-d", str(draft), *(each.name for each in files)]
    done = await host.build(argv, SOURCE, environment(dict.fromkeys(OPTION_VARIABLES)))
    if done.code:
        raise AdapterFailed(
            f"{_javac(java)} cannot compile the bridge. Set JAVA_HOME to a full JDK, {OLDEST} or newer.\n"
            + (done.stdout + done.stderr)[:_ERROR_CHARS]
        )
    with contextlib.suppress(OSError):
        draft.rename(classes)
    return classes if classes.exists() else draft

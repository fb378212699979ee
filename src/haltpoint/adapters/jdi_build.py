"""Compiles the bridge in `bridges/java` with the user's JDK, once for each version of its source."""

import contextlib
import hashlib
import shutil
import tempfile
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.adapters.jdk import OLDEST, Jdk
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.folders import cache_folder
from haltpoint.core.target import environment
from haltpoint.process.scratch import has_room

SOURCE = Path(__file__).parent.parent / "bridges" / "java"
OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
"""They are meant for the program: an agent or a heap size in them would harm the bridge."""

QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
_ERROR_CHARS = 1500


async def bridge_command(jdk: Jdk, host: Host) -> list[str]:
    """The command that starts the bridge, which is compiled first if the cache lacks it."""
    files = sorted(SOURCE.glob("*.java"))
    digest = hashlib.sha256(b"\0".join(each.read_bytes() for each in files)).hexdigest()[:16]
    classes = cache_folder() / f"jdi-{jdk.version}-{digest}"
    if not classes.exists():
        host.progress("compiling the Java bridge, once")
        classes = await compile_classes(jdk, files, classes, host)
    return [str(jdk.java), *QUICK_START, "-cp", str(classes), "haltpoint.Bridge"]


async def compile_classes(jdk: Jdk, files: list[Path], classes: Path, host: Host, *options: str) -> Path:
    """The folder of the classes. It appears in the cache whole, so calls at the same time do no harm."""
    place = host.scratch()
    if has_room(classes.parent):
        with contextlib.suppress(OSError):
            classes.parent.mkdir(parents=True, exist_ok=True)
            place = classes.parent
    draft = Path(tempfile.mkdtemp(prefix="jdi-draft-", dir=place))
    host.defer(lambda: shutil.rmtree(draft, ignore_errors=True))
    # Concatenation by invokedynamic would cost every start some tens of milliseconds.
    flags = [
        *(f"-J{each}" for each in QUICK_START),
        "-encoding",
        "UTF-8",
        "-proc:none",
        *options,
        "-XDstringConcat=inline",
    ]
    argv = [
        str(jdk.tool("javac")),
        *flags,
        "-cp",
        str(draft),
        "-d",
        str(draft),
        *(each.name for each in files),
    ]
    done = await host.build(argv, files[0].parent, environment(dict.fromkeys(OPTION_VARIABLES)))
    if done.code:
        raise AdapterFailed(
            f"{jdk.tool('javac')} cannot compile the bridge. Set JAVA_HOME to a JDK, {OLDEST} or newer.\n"
            + (done.stdout + done.stderr)[:_ERROR_CHARS]
        )
    with contextlib.suppress(OSError):
        draft.rename(classes)
    return classes if classes.exists() else draft

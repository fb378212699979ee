"""The JVMs that dial in from under a command: which process each is, and whether it only builds."""

import asyncio
import contextlib
import re
from pathlib import Path
from typing import NamedTuple

import psutil

from haltpoint.dap.transports import Channel

MAVEN = "org.codehaus.plexus.classworlds.launcher.Launcher"
MAVEN_RUNS_CODE = (
    "org.apache.maven.plugin.surefire.InPluginVMSurefireStarter",
    "org.codehaus.mojo.exec.ExecJavaMojo",
)
"""Maven loads one of these before it runs tests or a main class in its own JVM."""

_JDK_TOOLS = re.compile(r"javac|javadoc|javap|jar|jarsigner|jcmd|jdeps|jlink|jmod|jps|jstack|keytool")
BUILD_TOOLS = re.compile(
    r"org\.gradle\.(launcher|wrapper)\.|gradle-(wrapper|launcher|gradle-cli-main)[\w.-]*\.jar"
    r"|Gradle Worker Daemon|org\.jetbrains\.kotlin\.(daemon|cli|preloading)\.|MavenWrapperMain"
)
_HANDSHAKE = b"JDWP-Handshake"
_CHUNK = 1 << 16


class Jvm(NamedTuple):
    process_id: int | None = None
    words: tuple[str, ...] = ()

    @property
    def only_builds(self) -> bool:
        is_jdk_tool = self.words and _JDK_TOOLS.fullmatch(Path(self.words[0]).stem)
        return bool(is_jdk_tool or any(BUILD_TOOLS.search(w) for w in self.words if not w.startswith("-D")))

    @property
    def is_maven(self) -> bool:
        return MAVEN in self.words


def dialled_from(port: int) -> Jvm:
    """The JVM that has a connection from a loopback port. Empty if it cannot be told."""
    for process in psutil.process_iter(["name"]):
        name = Path(process.info["name"] or "").stem
        if name.startswith("java") or _JDK_TOOLS.fullmatch(name):
            with contextlib.suppress(psutil.Error):
                if any(each.raddr and each.laddr.port == port for each in process.net_connections("tcp")):
                    return Jvm(process.pid, tuple(process.cmdline()))
    return Jvm()


async def let_go(jvm: Channel) -> None:
    """Hangs up once the JVM has reported its start, at which its agent resumes it."""
    with contextlib.suppress(OSError, asyncio.IncompleteReadError):
        jvm.writer.write(_HANDSHAKE)
        await jvm.reader.readexactly(len(_HANDSHAKE))
        await jvm.reader.readexactly(int.from_bytes(await jvm.reader.readexactly(4)) - 4)
    jvm.close()


async def relay(source: Channel, sink: Channel) -> None:
    with contextlib.suppress(OSError):
        while data := await source.reader.read(_CHUNK):
            sink.writer.write(data)
            await sink.writer.drain()
    sink.writer.close()

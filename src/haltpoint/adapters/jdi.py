"""Java, through our own bridge over JDI, which is in `bridges/java`. Each JVM has a bridge to itself."""

import asyncio
import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import psutil

from haltpoint.adapters import jdi_build, jdi_tools, jdk
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest, HaltpointError, NotSupported
from haltpoint.core.target import Attach, Launch, environment
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process
from haltpoint.process.system import describe_exit, split_arguments

_AGENT = f"-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,address={transports.LOOPBACK}:"
_PICKED_UP = re.compile(rf"(Picked up JAVA_TOOL_OPTIONS: ){re.escape(_AGENT)}\d+(?: |(\r?\n))")
_EXIT_SECONDS = 5.0


class _Connection(Connection):
    stops_on_attach = False
    pipelines = True
    process_id: int | None = None
    program: Process | None = None
    """The JVM, if we started it."""

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        await self.request(command, {**arguments, "intoLibraries": into_libraries})

    def is_opaque(self, value: str) -> bool:
        return "…" in value or not re.search(r"[\[{(\"]", value)

    def on_event(self, event: str, body: Body) -> None:
        if event == "initialized" and self.process_id:
            self.emit("process", {"systemProcessId": self.process_id})
        if event == "terminated" and self.program:
            self.host.background(self._report_exit(self.program))
        else:
            self.emit(event, body)

    async def _report_exit(self, program: Process) -> None:
        """JDWP does not carry the exit code."""
        await first_of(program.wait(), seconds=_EXIT_SECONDS)
        self.emit("exited", {"exitCode": program.returncode})
        self.emit("terminated", {})


class Jdi(Adapter):
    name = "jdi"
    how_to_get = jdk.HOW_TO_GET
    exception_filters: ClassVar = {"all": ["all"], "uncaught": ["uncaught"]}
    _port: int | None = None

    @classmethod
    def find(cls) -> list[str] | None:
        with contextlib.suppress(AdapterMissing):
            return [str(jdk.find_jdk().java)]
        return None

    async def command(self) -> list[str]:
        if self.own.command or self.own.connect_port:
            raise BadRequest(
                f"{self.name} is haltpoint's own bridge, so adapters.{self.name} takes no command or port. "
                "Set JAVA_HOME to choose its JDK."
            )
        words = await jdi_build.bridge_command(jdk.find_jdk(self.target), self.host)
        return [words[0], *self.own.args, *words[1:]]

    async def connect(self) -> Connection:
        target = self.target
        if isinstance(target, Launch):
            return await self._launch(target)
        if not isinstance(target, Attach):
            raise NotSupported("jdi cannot open a dump. Leave out adapter.")
        host, port = target.address or _address_of(target.process_id or 0)
        patience = self.host.settings.request_timeout_ms // 2
        connection = await self._start_bridge("attach", {"hostName": host, "port": port, "timeout": patience})
        connection.process_id = None if target.address else target.process_id
        return connection

    async def _start_bridge(self, request: str, arguments: Body) -> _Connection:
        env = environment({**dict.fromkeys(jdi_build.OPTION_VARIABLES), **self.own.env})
        client, process = await self.start_on_pipes(await self.command(), self.target.cwd, env)
        merged = self.with_overrides({"cwd": str(self.target.cwd), **arguments})
        merged["sourcePaths"] = [str(self.target.cwd / each) for each in _paths(merged, "sourcePaths")]
        return _Connection(self.host, client, request, merged, process)

    async def _launch(self, target: Launch) -> Connection:
        words = program_words(target, self.with_overrides({}))
        connection = await self._start_bridge(
            "launch", {"stopOnEntry": target.stop_on_entry and not target.entry}
        )
        agent = f"{_AGENT}{await _listen(connection.client)}"
        java = target.runtime or str(jdk.find_java(target).java)
        program = await self.host.start_program([java, agent, *words], target.cwd, target.environment())
        accepted = asyncio.ensure_future(connection.client.send("accept", {}))
        await first_of(asyncio.shield(accepted), program.wait())
        if not accepted.done():
            accepted.cancel()
            ending = describe_exit(program.returncode or 0)
            raise AdapterFailed(f"The JVM ended before the debugger started: {ending}.")
        accepted.result()
        connection.program, connection.process_id = program, program.pid
        return connection

    async def follow(self) -> list[Hook]:
        jdk.find_jdk(self.target)  # Without one, no JVM may be told to wait for us.
        return [Hook("java", "JAVA_TOOL_OPTIONS", " ", await self.agent_option())]

    async def agent_option(self) -> str:
        """The option with which any number of JVMs become child sessions. Bridges start as they dial."""
        if self._port is None:
            listener = await transports.listen(lambda jvm: self.host.background(self._greet(jvm)))
            self.host.defer(listener.close)
            self._port = listener.port
        return f"{_AGENT}{self._port}"

    def clean_output(self, text: str) -> str:
        return _PICKED_UP.sub(lambda found: "" if found[2] else found[1], text)

    async def _greet(self, channel: transports.Channel) -> None:
        self.host.defer(channel.close)
        jvm = await asyncio.to_thread(jdi_tools.dialled_from, channel.writer.get_extra_info("peername")[1])
        if jvm.only_builds:
            await jdi_tools.let_go(channel)
            return
        try:
            await self._adopt(channel, jvm)
        except (HaltpointError, OSError) as error:
            self.host.note(f"Could not debug a JVM under the command: {error}")
            await jdi_tools.let_go(channel)

    async def _adopt(self, channel: transports.Channel, jvm: jdi_tools.Jvm) -> None:
        connection = await self._start_bridge("attach", {})
        connection.process_id, client = jvm.process_id, connection.client
        bridge = await transports.connect(transports.LOOPBACK, await _listen(client))
        self.host.defer(bridge.close)
        self.host.background(jdi_tools.relay(channel, bridge))
        self.host.background(jdi_tools.relay(bridge, channel))
        await client.request("accept")
        if (
            jvm.is_maven
            and not (await client.send("awaitClass", {"names": jdi_tools.MAVEN_RUNS_CODE}))["loaded"]
        ):
            await client.close()
        else:
            self.on_child(connection)


async def _listen(client: Client) -> int:
    """The port on which a bridge waits for its JVM."""
    return int((await client.request("listen"))["port"])


def _paths(options: Mapping[str, object], key: str) -> list[str]:
    paths = options.get(key) or []
    if not isinstance(paths, list | tuple) or not all(isinstance(each, str | Path) for each in paths):
        raise BadRequest(f"{key} in adapter_args is a list of paths.")
    return [str(each) for each in paths]


def program_words(target: Launch, options: Body) -> list[str]:
    """What follows `java` and its agent on the command line."""
    flags = options.get("vmArgs") or []
    words = [*target.runtime_args, *(split_arguments(flags) if isinstance(flags, str) else map(str, flags))]
    for key, flag in (("modulePaths", "--module-path"), ("classPaths", "-cp")):
        if paths := _paths(options, key):
            words += [flag, os.pathsep.join(paths)]
    main = str(options.get("mainClass") or "")
    if main:
        words += ["--module", main.removesuffix("/")] if "/" in main else [main]
    elif options.get("jar"):
        words += ["-jar", str(options["jar"])]
    else:
        raise BadRequest("Pass a .java file, a jar or a project as program, or mainClass in adapter_args.")
    return [*words, *target.args]


def _address_of(pid: int) -> tuple[str, int]:
    """Where a process's JDWP agent listens."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        env = process.environ()
        options = " ".join([*process.cmdline(), *(env.get(name, "") for name in jdi_build.OPTION_VARIABLES)])
        if agent := re.search(r"jdwp[=:]\S*server=y\S*", options):
            named = re.search(r"address=(?:[^,\s]*:)?(\d+)", agent[0])
            port = int(named[1]) if named else 0
            listening = [e.laddr for e in process.net_connections("tcp") if e.status == psutil.CONN_LISTEN]
            fitting = [each for each in listening if port in (0, each.port)]
            if len(fitting) != 1:
                raise NotSupported(
                    f"Cannot tell where the JDWP agent of process {pid} listens. "
                    "Detach any other debugger, or pass its port."
                )
            host = fitting[0].ip.removeprefix("::ffff:")
            return transports.LOOPBACK if host in ("0.0.0.0", "::") else host, fitting[0].port
    raise NotSupported(
        f"Process {pid} has no JDWP agent, and cannot be given one later. Call diagnose with process_id, "
        "or start it with -agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:5005."
    )

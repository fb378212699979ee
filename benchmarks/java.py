"""Java beside mcp-debugger: from launch to a breakpoint with its locals, and a step with its locals."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import Reply, Server, haltpoint, line_of, peer_command, serving

from haltpoint.adapters import jdk

SOURCE = Path(__file__).resolve().parent.parent / "tests" / "programs" / "java" / "shop" / "Main.java"
LINE = line_of(SOURCE, "start")
STEPS = 10
_PEERS_OLDEST = 21

Round = tuple[Reply, list[Reply]]
"""The launch, and the steps."""


async def _ours(server: Server, classes: str) -> Round:
    target = {"module": "Main", "cwd": str(SOURCE.parent), "adapter_args": {"classPaths": [classes]}}
    launch = await server.call("debug", action="launch", breakpoints=f"{SOURCE}:{LINE}", **target)
    steps = [(await server.call("debug", action="step_over")).showing("(step)") for _ in range(STEPS)]
    await server.call("debug", action="disconnect")
    return launch, steps


async def _theirs(server: Server, classes: str) -> Round:
    launch = await server.call("create_debug_session", language="java")
    session = {"sessionId": json.loads(launch.text)["sessionId"]}
    options = {"mainClass": "Main", "classpath": classes, "stopOnEntry": False}
    try:
        launch += await server.call("set_breakpoint", **session, file=str(SOURCE), line=LINE)
        launch += await server.call(
            "start_debugging", **session, scriptPath=str(SOURCE), dapLaunchArgs=options
        )
        launch += await server.call("get_local_variables", **session)
        steps = [
            (await server.call("step_over", **session)).showing('"paused"')
            + await server.call("get_local_variables", **session)
            for _ in range(STEPS)
        ]
        return launch, steps
    finally:
        await server.call("close_debug_session", **session)


def _medians(rounds: list[Round]) -> tuple[float, float]:
    for launch, steps in rounds:
        launch.showing("orders", "count")
        sum(steps[1:], steps[0]).showing("total")
    return median(launch.ms for launch, _ in rounds), median(e.ms for _, steps in rounds for e in steps)


async def measure(rounds: int) -> Report:
    command = peer_command()
    fitting = (e for e in jdk.installed(os.environ) if e.has_compiler and (e.version or 0) >= _PEERS_OLDEST)
    if (java := next(fitting, None)) is None:
        raise Unavailable(f"The peer needs a JDK, {_PEERS_OLDEST} or newer. Install one, or set JAVA_HOME.")
    os.environ["JAVA_HOME"] = str(java.home)
    os.environ["PATH"] = os.pathsep.join([str(java.java.parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run([java.tool("javac"), "-g", "-d", classes, SOURCE], check=True)
        async with haltpoint() as ours, serving(command) as peer:
            first, *rest = [
                (await _ours(ours, classes), await _theirs(peer, classes)) for _ in range(rounds + 1)
            ]
    own, theirs = _medians([each for each, _ in rest]), _medians([each for _, each in rest])
    rows = [
        Row("Launch to a Java breakpoint, with locals", "ms", own[0], theirs[0], times=3),
        Row("A step, with locals", "ms", own[1], theirs[1], times=10),
        Row("The first launch, which compiles the bridge", "ms", first[0][0].ms, first[1][0].ms),
    ]
    return Report("mcp-debugger", rows, [f"Both ran on Java {java.release}."])

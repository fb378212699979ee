"""Many sessions, and endless output, on one server."""

import asyncio
import contextlib
import json
import re
import signal
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .processes import until
from .server import PATIENCE, Server
from .subjects import Subject

# What cannot be seen from outside is counted in the server, on a signal.
_PROBE = """
import asyncio, gc, json, os, signal

def probe(*_):
    gc.collect()
    sessions = sum(type(each).__name__ == "Session" for each in gc.get_objects())
    os.write(2, f"probe {json.dumps({'tasks': len(asyncio.all_tasks()), 'sessions': sessions})}\\n".encode())

signal.signal(signal.SIGUSR1, probe)
"""


@contextlib.asynccontextmanager
async def probed(folder: Path, prelude: str = "") -> AsyncIterator[Server]:
    server = Server(folder, prelude=_PROBE + prelude)
    server.env["HALTPOINT_MAX_SESSIONS_PER_OWNER"] = "50"
    async with server:
        yield server


async def footprint(server: Server) -> dict[str, float]:
    """What the idle server holds."""
    await server.ask("ping")
    server.log = ""
    server.process.send_signal(signal.SIGUSR1)
    server.ask("ping")  # The signal may have gone to a thread other than the one that waits.
    found = await until(lambda: re.search(r"probe (.*)\n", server.log), PATIENCE)
    assert found, "The server did not answer the probe."
    probed: dict[str, float] = json.loads(found[1])
    return probed | {
        "memory": server.process.memory_info().rss / 1e6,
        "descriptors": server.process.num_fds(),
        "temporary files": len(list(server.temp.rglob("*"))),
        "processes": len(server.processes()),
    }


async def growth(server: Server, before: dict[str, float], seconds: float) -> dict[str, float]:
    """How much more it holds. The tasks of the last call get `seconds` to end."""
    deadline = time.monotonic() + seconds
    while True:
        grown = {name: now - before[name] for name, now in (await footprint(server)).items()}
        if all(more <= 0 for name, more in grown.items() if name != "memory") or time.monotonic() > deadline:
            return grown


async def _stopped(server: Server, subject: Subject, folder: Path) -> str:
    """The id of a new session, at its breakpoint."""
    launch = subject.launch(subject.program(folder), folder, "brief" if subject.records else "steady")
    answer = await server.call("launch", 3 * PATIENCE, **launch)
    if answer.state != "stopped":
        raise RuntimeError(f"{subject.adapter} did not stop. {answer}")
    return str(answer.snapshot["session_id"])


async def _use_and_end(server: Server, session: str, number: int) -> None:
    answer = await server.call("evaluate", session_id=session, expression=f"{number} + 7000")
    if str(number + 7000) not in str(answer.data) or answer.state != "stopped":
        raise RuntimeError(f"Session {session} gave a wrong answer. {answer}")
    await server.call("disconnect", session_id=session)


async def at_once(server: Server, subjects: Sequence[Subject], folder: Path) -> float:
    """The server's MB once all have stopped. They are started together, and then used and ended together."""
    sessions = await asyncio.gather(*(_stopped(server, each, folder) for each in subjects))
    megabytes = server.process.memory_info().rss / 1e6
    await asyncio.gather(*(_use_and_end(server, each, number) for number, each in enumerate(sessions)))
    return megabytes


async def in_a_row(server: Server, subjects: Sequence[Subject], folder: Path) -> None:
    for number, subject in enumerate(subjects):
        await _use_and_end(server, await _stopped(server, subject, folder), number)


@dataclass(frozen=True)
class Flood:
    printed: float
    """In MB."""
    kept: int
    """How many characters of it can still be read."""
    peak: float
    """The server's greatest resident memory, in MB."""
    pause_seconds: float
    paused: bool


async def flood(server: Server, subject: Subject, folder: Path, seconds: float, megabytes: float) -> Flood:
    """Lets a program print without end, for at least that long and that much, and pauses it."""

    async def output() -> dict[str, Any]:
        return (await server.call("output", 0, offset=0)).data or {}

    await server.call("launch", seconds, **subject.launch(subject.program(folder), folder / "shut", "flood"))
    deadline = time.monotonic() + PATIENCE
    while (read := await output()).get("total", 0) < megabytes * 1e6 and time.monotonic() < deadline:
        await server.call("wait", 0.2)
    began = time.monotonic()
    answer = await server.call("pause")
    if answer.state == "running":  # A Python program that is slow to stop is first shown as it runs.
        answer = await server.call("wait")
    took = time.monotonic() - began
    status = Path(f"/proc/{server.process.pid}/status").read_text(encoding="utf-8")
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    await server.call("disconnect")
    total = read.get("total", 0)
    return Flood(total / 1e6, total - read.get("offset", 0), peak, took, answer.state == "stopped")

"""A shared session whose editor is killed, freezes or sends junk."""

import asyncio
import contextlib
import itertools
import json
import random
import signal
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from .cases import HARMS
from .harms import junk_dap
from .processes import command_of, send, until
from .server import PATIENCE, Answer, Server
from .subjects import SUBJECTS
from .trial import Limits, Outcome

FLOOD_BYTES = 30_000_000
"""The least that the program prints while the editor is frozen."""
GROWTH_BYTES = 25_000_000
_COMMANDS = "stackTrace scopes variables evaluate source setBreakpoints setVariable next attach threads"
_KEYS = "threadId frameId variablesReference expression source breakpoints sourceReference levels name token"


@dataclass(frozen=True)
class EditorCase:
    adapter: str
    mode: str
    state: str
    harm: str

    @property
    def name(self) -> str:
        return f"{self.adapter}/{self.mode}/{self.state}/{self.harm}/editor"


def every_editor_case() -> list[EditorCase]:
    """In `mid-call` the agent is stepping, and in `mid-step` the editor is."""
    states = ("stopped", "running", "mid-call", "mid-step")
    kinds = itertools.product(("debugpy", "dlv"), ("watched", "controlled"), states, HARMS)
    return [EditorCase(*kind) for kind in kinds if kind[1:3] != ("watched", "mid-step")]


class _Editor:
    def __init__(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdin
        assert child.stdout
        self.process = psutil.Process(child.pid)
        self.write, self._heard = child.stdin.write, child.stdout
        self._numbers = itertools.count(1)

    def ask(self, command: str, arguments: object) -> None:
        request = {"seq": next(self._numbers), "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def hears(self, name: str) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                async for line in self._heard:
                    if line.decode().strip() == name:
                        return True
        return False

    def garble(self, chance: random.Random) -> None:
        """Ill-typed requests come first, since bad framing ends the connection."""
        odd: list[object] = [None, [], [[]], {}, {"path": 7}, "\ud800", -1, 1e99, True]
        for command in _COMMANDS.split() * 5:
            self.ask(
                command, chance.choice([*odd, *[{key: chance.choice(odd) for key in _KEYS.split()}] * 20])
            )
        self.write(junk_dap(chance))


@contextlib.asynccontextmanager
async def _joined(share: dict[str, Any]) -> AsyncIterator[_Editor]:
    program, pipe = Path(__file__).with_name("programs") / "editor.py", asyncio.subprocess.PIPE
    argv = [sys.executable, "-I", "-S", str(program), str(share["port"])]
    child = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe)
    try:
        editor = _Editor(child)
        editor.ask("initialize", {"adapterID": "faults"})
        editor.ask("attach", share["config"])
        editor.ask("configurationDone", {})
        yield editor
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        await child.communicate(b"")


async def run_with_editor(
    case: EditorCase, folder: Path, seed: int, limits: Limits, prelude: str = ""
) -> Outcome:
    program = SUBJECTS[case.adapter].program(folder)
    async with Server(folder, prelude) as server:
        trial = _EditorTrial(case, limits, server, Path(tempfile.mkdtemp(dir=folder), "gate"))
        await trial.run(program, random.Random(f"{seed}/{case.name}"))
    return trial.outcome


class _EditorTrial:
    def __init__(self, case: EditorCase, limits: Limits, server: Server, gate: Path) -> None:
        self.case, self.limits, self.server, self.gate = case, limits, server, gate
        self.outcome = Outcome(case.name)

    async def run(self, program: Path, chance: random.Random) -> None:
        case, server, outcome = self.case, self.server, self.outcome
        self.gate.touch()
        pace = "flood" if case.harm == "freeze" else "steady"
        first = await self._call(
            "launch", PATIENCE, **SUBJECTS[case.adapter].launch(program, self.gate, pace)
        )
        share = (await self._call("share", control=case.mode == "controlled")).data or {}
        async with _joined(share) as editor:
            if first.state != "stopped" or not await editor.hears("stopped"):
                raise RuntimeError(f"The editor was not shown the first stop. {first}")
            in_flight = await self._reach_state(editor, first.snapshot["thread_id"], chance)
            if case.harm == "garble":
                editor.garble(chance)
                await asyncio.sleep(chance.uniform(0.05, 0.2))
                outcome.landed = True
            else:
                outcome.landed = send(
                    editor.process, signal.SIGKILL if case.harm == "kill" else signal.SIGSTOP
                )
            if in_flight:
                await in_flight
            await self._carry_on(share["port"])
            async with _joined(share) as another:
                if not await another.hears("stopped"):
                    outcome.fail("others", "another editor was not shown the stop")
            began = time.monotonic()
            await self._call("disconnect")
            if not await until(lambda: not self._left(share["port"]), self.limits.left):
                outcome.fail("left", "; ".join(self._left(share["port"])))
            outcome.cleared = time.monotonic() - began
        if "Traceback" in server.log or server.stray or not server.is_alive:
            outcome.fail("server", f"{server.stray or server.log[-1500:]}")

    async def _reach_state(
        self, editor: _Editor, thread: int, chance: random.Random
    ) -> "asyncio.Task[Answer] | None":
        state = self.case.state
        if state in ("running", "mid-step"):
            self.gate.unlink()
        if state == "running":
            await self._call("continue", 0.1)
        elif state == "mid-step":
            editor.ask("stepOut", {"threadId": thread})  # out of an endless loop
            if not await editor.hears("stepOut"):
                raise RuntimeError("The editor's step was not taken.")
        elif state == "mid-call":
            call = asyncio.create_task(self._call("step_over", count=1000))
            await asyncio.wait([call], timeout=chance.uniform(0.005, 0.1))
            return call
        return None

    async def _carry_on(self, port: int) -> None:
        """The agent lets the program run, and must get it back to its breakpoint."""
        self.gate.unlink(missing_ok=True)
        before, deadline = self.server.process.memory_info().rss, time.monotonic() + PATIENCE
        wanted = await self._printed() + FLOOD_BYTES * (self.case.harm == "freeze")
        # Output is sent to an editor at a bounded rate, so filling its buffers takes many seconds.
        is_filled = (self.case.state, self.case.harm) == ("running", "freeze")
        await self._call("continue", 0.2)
        while await self._printed() < wanted or (is_filled and self._sockets(port) != ["LISTEN"]):
            if time.monotonic() > deadline:
                self.outcome.fail("deadline", "the output was held up, or the editor was never dropped")
                break
            await self._call("continue", 0.2)
        if (growth := self.server.process.memory_info().rss - before) > GROWTH_BYTES:
            self.outcome.fail("server", f"it grew by {growth / 1e6:.0f} MB")
        self.gate.touch()
        answer = await self._call("continue", PATIENCE)
        count = await self._call("evaluate", self.limits.recovery, expression="count > 0")
        if answer.state != "stopped" or str((count.data or {}).get("value")).lower() != "true":
            self.outcome.fail("others", f"the agent lost its session. {answer} {count}")

    async def _printed(self) -> int:
        return int(((await self.server.call("output", 1, offset=0)).data or {}).get("total", 0))

    async def _call(self, action: str, seconds: float = 1, /, **arguments: object) -> Answer:
        answer = await self.server.call(action, seconds, **arguments)
        self.outcome.note(answer, self.limits)
        return answer

    def _sockets(self, port: int) -> list[str]:
        return [each.status for each in self.server.process.net_connections() if each.laddr[1] == port]

    def _left(self, port: int) -> list[str]:
        started = [each for each in self.server.processes() if each != self.server.process]
        return [*self._sockets(port), *(command_of(each)[-60:] for each in started)]

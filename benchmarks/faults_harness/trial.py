"""One case: a session is brought to a state, the harm is done, and the promises are checked."""

import asyncio
import contextlib
import random
import signal
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from .cases import Case
from .harms import Aim, Strike
from .processes import command_of, send, until
from .server import PATIENCE, Answer, Server, ledger_entries
from .subjects import SUBJECTS, Outsider, outsider

CHECKS = {
    "setup": "The state was not reached",
    "deadline": "A call overran its deadline",
    "server": "The server ended, failed inside or wrote junk",
    "others": "Another session stopped working",
    "account": "A dead program or adapter was not reported",
    "left": "A process was left",
    "attached": "An attached program was harmed",
    "ledger": "A ledger entry was lost",
}


@dataclass(frozen=True)
class Limits:
    overrun: float = 3.0
    """How long after `timeout_ms` a reply may come."""
    left: float = 3.0
    """How long after the end was asked for, or the server was lost, a process may live."""
    recovery: float = 5.0
    """How long a death may go unreported, and an attached program take to run again."""


UNTIMED = Limits(PATIENCE, PATIENCE, PATIENCE)


@dataclass
class Outcome:
    name: str
    landed: bool = False
    skipped: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    """What went wrong, by check."""
    overrun: float = 0.0
    cleared: float = 0.0
    """The seconds until no process was left."""
    story: list[str] = field(default_factory=list)

    def fail(self, check: str, how: str) -> None:
        self.failures.setdefault(check, how)

    def note(self, answer: Answer, limits: Limits) -> None:
        """Adds an answer to the story, and fails if it is late or owns up to a bug."""
        self.story.append(f"{answer.overrun:+.2f} s {answer}")
        self.overrun = max(self.overrun, answer.overrun)
        if answer.data is None or answer.overrun > limits.overrun:
            self.fail("deadline", f"by {answer.overrun:.1f} s; {answer}")
        if "A bug in haltpoint" in str(answer.data):
            self.fail("server", str(answer))


class Bench(contextlib.AsyncExitStack):
    """A server that serves one case after another, beside a session that none of them may disturb."""

    def __init__(self, folder: Path, prelude: str = "", kind: type[Server] = Server) -> None:
        super().__init__()
        self.folder = folder
        self._prelude, self._kind = prelude, kind
        self.server: Server | None = None
        self.bystander: str | None = None

    async def run(self, case: Case, seed: int, limits: Limits) -> Outcome:
        program = case.subject.program(self.folder)
        gate = Path(tempfile.mkdtemp(dir=self.folder), "gate")
        if self.server is None:
            self.server = await self.enter_async_context(self._kind(self.folder, prelude=self._prelude))
        if self.bystander is None and not case.ends_server:
            python, open_gate = SUBJECTS["debugpy"], self.folder
            answer = await self.server.call("launch", **python.launch(python.source, open_gate))
            self.bystander = answer.snapshot["session_id"]
        trial = _Trial(case, random.Random(f"{seed}/{case.name}"), limits, self.server, self.bystander, gate)
        try:
            async with contextlib.AsyncExitStack() as stack:
                if case.mode == "attached":
                    trial.outsider = await stack.enter_async_context(outsider(case.subject, program, gate))
                await trial.run(program)
        except BaseException:
            await self._discard()
            raise
        if case.ends_server or trial.outcome.failures.keys() - {"attached"}:
            await self._discard()
        return trial.outcome

    async def _discard(self) -> None:
        await self.aclose()
        self.server = self.bystander = None


class _Trial:
    def __init__(
        self,
        case: Case,
        chance: random.Random,
        limits: Limits,
        server: Server,
        bystander: str | None,
        gate: Path,
    ) -> None:
        self.case, self.chance, self.limits = case, chance, limits
        self.server, self.bystander, self.gate = server, bystander, gate
        self.outcome = Outcome(case.name)
        self.outsider: Outsider | None = None
        self.session: str | None = None
        self._before = set(server.processes())
        self._written = ledger_entries(server.home)
        self._ending_since: float | None = None
        self._excused = server.excused
        server.log = ""

    def started(self) -> list[psutil.Process]:
        return [each for each in self.server.processes() if each not in self._before]

    async def run(self, program: Path) -> None:
        case, attached = self.case, self.outsider.process if self.outsider else None
        with Aim(case, self.chance, self.server, self.started, self.gate, attached) as aim:
            strike, in_flight = await self._reach_state(program, aim)
            self._written = ledger_entries(self.server.home) if in_flight is None else self._written
            self.outcome.landed = bool(strike and await strike())
        if case.ends_server and self.outcome.landed:
            self._before.clear()
            await self._check_nothing_is_left(time.monotonic())
            if in_flight:
                in_flight.cancel()
        else:
            await self._carry_on(in_flight)
        if self.outsider and (case.harm, case.victim) != ("kill", "program"):
            if (case.harm, case.victim) == ("freeze", "program"):
                send(self.outsider.process, signal.SIGCONT)
            if harm := await self.outsider.harm(self.limits.recovery):
                self.outcome.fail("attached", harm)
                self.outcome.story.append(self.outsider.last_words())
        self._check_ledger()
        self.outcome.story.append(f"No process was left after {self.outcome.cleared:.1f} s.")
        # An adapter's message that cannot be followed is rightly logged with a traceback.
        is_noisy = "Traceback" in self.server.log and (case.harm, case.victim) != ("garble", "adapter")
        if is_noisy or self.server.stray:
            self.outcome.fail("server", f"{self.server.stray or self.server.log[-1500:]}")

    async def _reach_state(
        self, program: Path, aim: Aim
    ) -> tuple[Strike | None, "asyncio.Task[Answer] | None"]:
        """The harm, to be done at once, and the call that is then in flight."""
        case, chance, subject = self.case, self.chance, self.case.subject
        runs = case.state == "running" or (
            case.state == "ending" and not subject.records and chance.random() < 0.5
        )
        if not runs:
            self.gate.touch()
        if self.outsider:
            action = "attach"
            arguments = {"process_id": self.outsider.process.pid, "adapter": case.adapter}
            arguments["breakpoints"] = [subject.breakpoint]
        else:
            pace = "brief" if subject.records and not runs else "steady"
            action, arguments = "launch", subject.launch(program, self.gate, pace)
        if case.state == "starting":
            call = self.server.call(action, 2, **arguments)
            await until(aim.take, self.limits.recovery, every=0.01)
            await asyncio.wait([call], timeout=chance.uniform(0, 0.1))
            return aim.take(), call
        answer = await self.server.call(action, 0.2 if runs else PATIENCE, **arguments)
        deadline = time.monotonic() + PATIENCE
        while not answer.state and "'timeout'" in str(answer.data) and time.monotonic() < deadline:
            answer = await self.server.call(action, 1, **arguments)  # It ran out before a session began.
        self.session = answer.snapshot.get("session_id")
        while answer.state in ("starting", "running") and time.monotonic() < deadline:
            if runs and (answer.state == "running" or subject.records) and await self._has_begun():
                break
            answer = await self._call("wait", 0.1)
        if answer.state not in (("running", "starting") if runs else ("stopped",)):
            raise RuntimeError(f"The session never reached its state. {answer}")
        strike = await until(aim.take, self.limits.recovery)
        if case.state == "mid-call":
            call = self._call("step_over", 1, count=1000)
            await asyncio.wait([call], timeout=chance.uniform(0.005, 0.1))
            return strike, call
        if case.state == "ending":
            self._ending_since = time.monotonic()
            call = self._call(
                "disconnect" if self.outsider else chance.choice(["disconnect", "terminate"]), 1
            )
            if case.victim != "program":  # It is the first to go.
                await asyncio.sleep(chance.uniform(0, 0.004))
            return strike, call
        return strike, None

    async def _has_begun(self) -> bool:
        return bool(self.outsider) or "ready" in str((await self._call("output", 1)).data)

    async def _carry_on(self, in_flight: "asyncio.Task[Answer] | None") -> None:
        """Uses the session as an agent would that knows nothing of the fault, and then ends it."""
        case = self.case
        other = self.server.call("evaluate", session_id=self.bystander, expression="6 * 7")
        clearing = self._ending_since and asyncio.create_task(self._check_nothing_is_left(self._ending_since))
        if in_flight:
            answer = self._judge(await in_flight)
            self.session = self.session or answer.snapshot.get("session_id")
        if self.session and not clearing:
            first = self.chance.choice(["pause", "threads", "step_over", "evaluate"])
            self._judge(
                await self._call(first, 0.3, **({"expression": "count"} if first == "evaluate" else {}))
            )
            answer = self._judge(await self._call("continue", 0.3))
            # A recording of a killed program is still a recording, and a cut wire leaves a program running.
            is_dead = case.victim == "program" or case.subject.command
            if case.harm == "kill" and is_dead and self.outcome.landed and not case.subject.records:
                deadline = time.monotonic() + self.limits.recovery
                while answer.state not in ("terminated", None) and time.monotonic() < deadline:
                    answer = self._judge(await self._call("continue", 0.3))
                if answer.state != "terminated":
                    self.outcome.fail("account", str(answer))
        if self.session and not (in_flight and clearing and in_flight.result().action == "disconnect"):
            self._excused = self._excused if clearing else self.server.excused
            clearing = clearing or asyncio.create_task(self._check_nothing_is_left(time.monotonic()))
            self._judge(await self._call("disconnect", 1))
        await (clearing or self._check_nothing_is_left(time.monotonic()))
        again = self.server.call("step_over", session_id=self.bystander)
        if self.bystander and ("'42'" not in str((await other).data) or (await again).state != "stopped"):
            self.outcome.fail("others", f"{await other} {await again}")
        if not self.server.is_alive:
            self.outcome.fail("server", f"it ended: {self.server.log[-500:]}")

    def _call(self, action: str, seconds: float, **arguments: object) -> "asyncio.Task[Answer]":
        return self.server.call(action, seconds, session_id=self.session, **arguments)

    def _judge(self, answer: Answer) -> Answer:
        self.outcome.note(answer, self.limits)
        return answer

    async def _check_nothing_is_left(self, since: float) -> None:
        since += self.server.excused - self._excused
        await until(lambda: not self.started(), since + self.limits.left - time.monotonic())
        left = "; ".join(command_of(each)[-60:] or str(each.pid) for each in self.started())
        await until(lambda: not self.started(), min(self.limits.left, 3))
        self.outcome.cleared = time.monotonic() - since
        if left:
            self.outcome.fail(
                "left", f"{'for good' if self.started() else f'for {self.outcome.cleared:.1f} s'}: {left}"
            )

    def _check_ledger(self) -> None:
        entries = ledger_entries(self.server.home)
        if entries[: len(self._written)] != self._written:
            self.outcome.fail("ledger", "an earlier entry has gone")
        kinds = {each["kind"] for each in entries if each["session_id"] == self.session}
        is_killed = (self.case.harm, self.case.victim) == ("kill", "server")
        if self.session and (missing := {"session_start", *(() if is_killed else ["session_end"])} - kinds):
            self.outcome.fail("ledger", f"it lacks {', '.join(sorted(missing))}")

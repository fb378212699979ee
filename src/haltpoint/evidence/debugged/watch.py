"""One run of a program under a private session: its clock, the failures on its way, and how it ended."""

import asyncio
import contextlib
import dataclasses
import os
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from haltpoint.adapters.js_debug import JsDebug
from haltpoint.adapters.native import Native
from haltpoint.adapters.rdbg import Rdbg
from haltpoint.core.errors import HaltpointError, WrongState
from haltpoint.dap.client import Disconnected
from haltpoint.evidence import serving
from haltpoint.evidence.debugged import event_loop, failures, frames, hangs, live, printed
from haltpoint.evidence.debugged.failures import Incident
from haltpoint.evidence.shapes import HANGS, WRAP_UP_SECONDS, Evidence, Finding, Inquiry, is_users
from haltpoint.session import control
from haltpoint.session.debuggee import Stop
from haltpoint.session.ledger import Ledger
from haltpoint.session.output import Output
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_MAX_INCIDENTS = 20
_LAST_WORDS_SECONDS = 2.0
_IDLE_LOOK_SECONDS = 1.0
_TRACING_SECONDS = 0.5
_PRINTED_CHARS = 200_000
# A report must stop the program where it is, and the check for leaks fails under any debugger.
_SANITIZER = "abort_on_error=1:detect_leaks=0"


class _NoLedger(Ledger):
    def record(self, owner: str, session_id: str | None, kind: str, **details: Any) -> None:
        pass


class Watch:
    def __init__(self, inquiry: Inquiry) -> None:
        target = dataclasses.replace(inquiry.target, stop_on_entry=False)
        if "ASAN_OPTIONS" not in target.environment() and not (target.attaching or target.before):
            target = dataclasses.replace(target, env={**target.env, "ASAN_OPTIONS": _SANITIZER})
        self.session = Session("evidence", "", target, inquiry.settings, _NoLedger(Path()))
        self.evidence = Evidence(self.session.output, self.session.show_path)
        self.deadline = inquiry.latest
        self.incidents: list[Incident] = []
        self._inquiry = inquiry
        self._visit = serving.Visit(inquiry, lambda: live.process_id_of(self.session))
        self._wants_input = False
        self._progress = 0.0
        self._was_cut = False
        self._hang: Finding | None = None
        self._limit: asyncio.Timeout | None = None
        if target.test and isinstance(self.session.run.adapter, Rdbg):  # The runner rescues every failure.
            self.session.breakpoints.filters = {"all": None}

    def stop_on_caught(self) -> None:
        """A server catches whatever a request raises. C++ throws too often, and Rust's panics stop anyway."""
        if not isinstance(self.session.run.adapter, Native):
            self.session.breakpoints.filters = {"all": None, "uncaught": None}

    @property
    def is_over(self) -> bool:
        return self.session.state == "terminated" or self._wants_input or time.monotonic() >= self.deadline

    async def start(self) -> None:
        """Builds and starts the program. Its clock runs from then on."""
        session = self.session
        session.start()
        while self._is_starting() and not self.is_over:
            self._inquiry.progress(session.run.activity)
            await session.next_change(self.deadline - time.monotonic())
        self.deadline = min(self.deadline, time.monotonic() + self._inquiry.seconds)
        session.run.background(self._visit.run())
        if self._limit:
            self._limit.reschedule(asyncio.get_running_loop().time() + self.deadline - time.monotonic() + 1)

    def _is_starting(self) -> bool:
        main = self.session.run.main
        is_launcher = bool(main and (main.connection.only_launches or not main.started))
        return self.session.state == "starting" or (self.session.state == "running" and is_launcher)

    def note_progress(self) -> None:
        """The program has just passed one of our breakpoints."""
        self._progress = time.monotonic()

    def stopped(self) -> tuple[Reader, Stop] | None:
        """The stop in focus, which now counts as seen."""
        debuggee = self.session.focus
        if debuggee is None or debuggee.stop is None:
            return None
        debuggee.stop.seen = True
        self.note_progress()
        return Reader(self.session, debuggee), debuggee.stop

    async def next_hit(self) -> tuple[Reader, Stop] | None:
        """Runs on to the next of our breakpoints, noting failures. None once the run is over."""
        session = self.session
        while not self.is_over:
            look = serving.LOOK_SECONDS if self._inquiry.client else _IDLE_LOOK_SECONDS
            until = min(self.deadline, time.monotonic() + look)
            if session.state == "stopped" and not session.unseen_stop():
                await control.resume(session, until)
            else:
                await session.wait(until)
            if found := self.stopped():
                if any(not each.trap for each in found[1].breakpoints):
                    return found
                if found[1].reason == "exception":
                    await self.note_failure(*found)
            elif session.state == "running":
                await self._learn_process_id()
                if not self._inquiry.client:
                    await self._look_for_input()
                elif self._visit.is_over():
                    self.deadline, self._progress = time.monotonic(), 0.0
        return None

    async def run_out(self) -> None:
        while await self.next_hit():
            pass

    async def _learn_process_id(self) -> None:
        debuggee = self.session.run.main
        if debuggee and debuggee.process_id is None:
            with contextlib.suppress(HaltpointError):
                debuggee.process_id = await debuggee.connection.ask_process_id()

    async def _look_for_input(self) -> None:
        session = self.session
        self._wants_input = session.waits_for_input()
        is_node = isinstance(session.run.adapter, JsDebug) and session.target.stdin is None
        if is_node and not self._wants_input and session.focus:
            self._wants_input = await event_loop.only_reads(session.focus)

    async def note_failure(self, reader: Reader, stop: Stop) -> Incident:
        stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
        place = failures.place_of(reader, stack)
        earlier = next((each for each in self.incidents if each.place[1:] == place), None)
        if earlier and earlier.repeats(reader, stack):
            # Go passes a failure on to each enclosing test.
            earlier.count += len(stack) < 2 or stack[0]["name"] != stack[1]["name"]
            return earlier
        incident = await failures.examine(reader, stop)
        if earlier and earlier.place == incident.place:
            incident.count += earlier.count
            self.incidents.remove(earlier)
        self.incidents.append(incident)
        if len(self.incidents) > _MAX_INCIDENTS:
            del self.incidents[_MAX_INCIDENTS // 2]
        if incident.ends_run:
            self.deadline = min(self.deadline, time.monotonic() + _LAST_WORDS_SECONDS)
        return incident

    async def conclude(self) -> None:
        """Examines the program, if it has not ended."""
        session = self.session
        if session.state == "starting":
            self.evidence.notes.append(f"Time ran out before the program began: {session.run.activity}.")
        elif session.state != "terminated" and not any(each.ends_run for each in self.incidents):
            ours = [each for each in session.breakpoints if not each.trap]
            self._visit.look()
            self._was_cut = bool(ours) or self._visit.went_well
            if self._visit.went_well:
                return
            is_tracing = time.monotonic() - self._progress < _TRACING_SECONDS or session.state == "stopped"
            if ours and is_tracing and not self._wants_input:
                return  # The tracing has used up the time, so this is no hang.
            if ours and not self._wants_input:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TRACING_SECONDS):  # Node is deaf while it is in a call.
                        await session.change_breakpoints(remove=ours)
            self._hang = await hangs.examine(session, self._wants_input or _reads_input(session))
            if self._hang is None and (found := self.stopped()) and found[1].reason == "exception":
                (await self.note_failure(*found)).is_fatal = True
            elif session.focus is None or session.focus.finished:
                await session.wait(time.monotonic() + _LAST_WORDS_SECONDS)

    def _finish(self, has_ended: bool) -> None:
        session, evidence = self.session, self.evidence
        evidence.exit_code = session.run.exit_code if has_ended else None
        text = session.output.tail(_PRINTED_CHARS)[1].replace("\r\n", "\n")
        fatal = failures.judge(self.incidents, evidence.exit_code, text)
        evidence.timed_out = not (has_ended or self._wants_input or any(each.ends_run for each in fatal))
        evidence.findings = [each.counted() for each in fatal]
        survived = [each for each in self.incidents if each not in fatal]
        if (
            isinstance(session.run.adapter, JsDebug)
            and evidence.exit_code
            and (error := printed.node_error(text))
        ):
            if fatal and any("locals" in each for each in fatal[0].finding["frames"]):
                evidence.findings[0]["related"] = error["related"]
            else:
                evidence.findings = [error]
        if evidence.timed_out or self._hang:
            # A thread that has died may be what the others wait for, and a server outlives its requests.
            lost = [each for each in survived if each.ended_thread or each.is_in(text)]
            survived = [each for each in survived if each not in lost]
            evidence.findings = [*filter(None, [self._hang]), *evidence.findings]
            evidence.findings += [each.counted() if each.ended_thread else each.logged() for each in lost]
        self._visit.settle(evidence)
        if not session.target.test and (evidence.exit_code or 0) >= 0:
            evidence.notes += [each.as_note(session.show_path) for each in survived[-3:]]
        evidence.notes += [each for each in session.notes if not each.startswith("Step interrupted")]
        if (evidence.exit_code or 0) < 0 and "V8_Fatal" in text and "v8_inspector::" in text:
            evidence.notes.append(
                "Node crashed in its own debugger, through no fault of the program. Call again."
            )
        is_told = any(each["kind"] not in HANGS for each in evidence.findings)
        evidence.output = Output(_PRINTED_CHARS, redact=False)  # The text is masked already.
        evidence.output.write(
            printed.without_stacks(text, lambda file: not is_told and is_users(file, session.target))
        )


def _reads_input(session: Session) -> bool:
    """Whether a process that someone else started is blocked on its standard input."""
    pid = session.target.process_id
    if sys.platform != "linux" or not pid or session.run.adapter.is_remote:
        return False
    from haltpoint.process.blocked import reads_pipe

    with contextlib.suppress(OSError):
        return reads_pipe(pid, os.stat(f"/proc/{pid}/fd/0").st_ino, session.run.adapter.reads_input_anywhere)
    return False


@contextlib.asynccontextmanager
async def watching(inquiry: Inquiry) -> AsyncIterator[Watch]:
    """Afterwards the evidence says how the run ended, and nothing of ours is running."""
    watch = Watch(inquiry)
    session = watch.session
    try:
        async with _partial(watch, inquiry.latest - time.monotonic() + 0.5) as watch._limit:
            yield watch
        async with _partial(watch, WRAP_UP_SECONDS - 2):
            await watch.conclude()
        has_ended = session.run.ended and not watch._was_cut
    finally:
        await session.end("its evidence is gathered")
    if failure := session.run.failure:
        if not (
            session.run.started and (watch.incidents or any(e.progress.hits for e in session.breakpoints))
        ):
            raise failure
        watch.evidence.notes.append(session.outcome)
    watch._finish(has_ended)


@contextlib.asynccontextmanager
async def _partial(watch: Watch, seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """Keeps what has been gathered if the debugger stalls, or the program goes away under it."""
    session = watch.session
    try:
        async with asyncio.timeout(seconds) as limit:
            yield limit
    except TimeoutError:
        watch.evidence.notes.append(f"{session.run.adapter.name} was too slow to give every detail.")
    except (Disconnected, WrongState):
        await session.wait(time.monotonic() + _LAST_WORDS_SECONDS)
    except HaltpointError as error:
        if not session.run.started or error.code not in ("adapter_failed", "timeout"):
            raise
        watch.evidence.notes.append(f"Some details are missing: {error}")

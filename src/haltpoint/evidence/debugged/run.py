"""One run of a program under a private session: its clock, the failures on its way, and how it ended."""

import asyncio
import contextlib
import dataclasses
import re
import time
from collections.abc import AsyncIterator, Awaitable, Sequence

from haltpoint.core.errors import AdapterFailed, HaltpointError, Unanswered, WrongState
from haltpoint.core.target import Launch, local_process
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Disconnected
from haltpoint.evidence import failed_tests, printed, serving
from haltpoint.evidence.clock import Clock
from haltpoint.evidence.debugged import failures, frames, live, sampling
from haltpoint.evidence.debugged.failures import Incident
from haltpoint.evidence.debugged.origins import Origins
from haltpoint.evidence.debugged.page.visit import PageVisit
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.questions import WRAP_UP_SECONDS, Inquiry
from haltpoint.languages.rules.failures import Severity
from haltpoint.process.running import reads_input
from haltpoint.runners.base import unknown_test
from haltpoint.runners.registry import runners_of
from haltpoint.session import control
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session
from haltpoint.session.stops import Stop

_MAX_INCIDENTS = 20
_DYING_SECONDS = 2.0
"""How long a program that has failed may take to print why, and end."""
_DYING_CHARS = 20_000
_IDLE_POLL_SECONDS = 1.0
_TRACING_SECONDS = 0.5
# A sanitizer's report must stop the program where it is.
_SANITIZER = {"ASAN_OPTIONS": "abort_on_error=1"}


class WatchedRun:
    def __init__(self, inquiry: Inquiry) -> None:
        plan, target = inquiry.plan, inquiry.plan.target
        if isinstance(target, Launch) and not plan.setup:
            unset = {name: text for name, text in _SANITIZER.items() if name not in target.environment()}
            plan = dataclasses.replace(plan, target=dataclasses.replace(target, env={**target.env, **unset}))
        if isinstance(plan.target, Launch) and plan.target.url:
            plan = dataclasses.replace(plan, target=dataclasses.replace(plan.target, starts_blank=True))
        self.session = Session("", plan, inquiry.settings, ledger=None)
        self.evidence = Evidence(self.session.output, self.session.show_path)
        self.evidence.unseen = self.session.run.resources.blind_spots
        self.deadline = inquiry.latest
        self.incidents: list[Incident] = []
        self.idle_breakpoints: Sequence[Breakpoint] = ()
        """They trace nothing, so they are not why a run is slow."""
        self.limit: asyncio.Timeout | None = None
        """Cancels the gathering if the debugger stalls."""
        self.was_cut_short = False
        """The program was ended while it was still making progress."""
        self.origins: Origins | None = None
        self.page: PageVisit | None = None
        if isinstance(target, Launch) and target.url:
            self.page = PageVisit(self.session, target.url, target.script)
        self._inquiry = inquiry
        self._visit = serving.ClientRun(inquiry, lambda: self.session.process_id)
        self._wants_input = self._is_dying = False
        self._last_progress = 0.0
        self._left_awaiting: Finding | None = None
        self._hang: Finding | None = None
        self._clock = Clock(inquiry)
        self._output_read = self._output_seen = self._tests_finished = 0
        if plan.runner and plan.runner.catches_failures:
            self.session.breakpoints.filters = {"all": None}

    @property
    def is_over(self) -> bool:
        if self.page and self.page.is_done and not any(each.stop for each in self.session.run.debuggees):
            return True
        return self.session.state == "terminated" or self._wants_input or time.monotonic() >= self.deadline

    async def start(self) -> None:
        """Builds and starts the program. Its clock runs from then on."""
        session = self.session
        session.start()
        if self.page:
            session.run.resources.background(self.page.run())
        while self._is_starting() and not self.is_over:
            self._inquiry.progress(session.run.activity)
            await session.next_change(self.deadline - time.monotonic())
        self._clock = Clock(self._inquiry)
        self._set_deadline(min(self.deadline, self._clock.deadline))
        session.run.resources.background(self._visit.run())

    def _count_tests(self) -> None:
        """Tests that keep finishing may earn more time."""
        runner, output, before = self.session.run.plan.runner, self.session.output, self._clock.deadline
        if output.end > self._output_seen:
            self._output_seen = output.end
            self._clock.note_output()
        if runner and self.session.run.plan.follows_command:
            is_waiting = not self.session.run.debuggees  # Its tests have no process just now.
            self._clock.note_building(is_waiting or runner.is_building(output.tail(printed.READ_CHARS)[1]))
            if self.deadline == before:
                self._set_deadline(before := self._clock.deadline)
        if runner and output.end > self._output_read:
            fresh, self._output_read = output.read(self._output_read, output.end), output.end
            self._tests_finished += len(re.findall(runner.finished, fresh, re.MULTILINE))
            self._clock.note_tests(self._tests_finished)
            if self.deadline == before:  # Nothing else has brought it forward.
                self._set_deadline(self._clock.deadline)

    def _wait_if_dying(self) -> None:
        """A failure that the runtime has announced is worth waiting for, however long its stop takes."""
        dying = self.session.run.plan.language.failures.dying
        if not self._is_dying and re.search(dying, self.session.output.tail(_DYING_CHARS)[1]):
            self._is_dying = True
            self._set_deadline(self._inquiry.latest)

    def _set_deadline(self, deadline: float) -> None:
        self.deadline = deadline
        if self.limit:
            self.limit.reschedule(asyncio.get_running_loop().time() + self.deadline - time.monotonic() + 1)

    def _is_starting(self) -> bool:
        main = self.session.run.main
        is_launcher = bool(main and (main.connection.only_launches or not main.started))
        return self.session.state == "starting" or (self.session.state == "running" and is_launcher)

    def note_progress(self) -> None:
        """Notes that the program has just passed one of our breakpoints."""
        self._last_progress = time.monotonic()

    def take_stop(self) -> tuple[Reader, Stop] | None:
        """The stop in focus, which now counts as seen."""
        reader = live.take_stop(self.session, self.session.focus)
        if reader is None or reader.debuggee.stop is None:
            return None
        self.note_progress()
        return reader, reader.debuggee.stop

    async def next_hit(self) -> tuple[Reader, Stop] | None:
        """Runs on to the next of our breakpoints, noting failures. None once the run is over."""
        session = self.session
        while not self.is_over:
            poll = serving.POLL_SECONDS if self._inquiry.client else _IDLE_POLL_SECONDS
            until = min(self.deadline, time.monotonic() + poll)
            if self.page:
                await self._wait_for_page(self.page, until)
            elif session.state == "stopped" and not session.unseen_stop():
                await control.resume(session, until)
            else:
                await session.wait(until)
            self._count_tests()
            self._wait_if_dying()
            if found := self.take_stop():
                if any(not each.trap for each in found[1].breakpoints):
                    return found
                if found[1].reason == "exception" and self.page:
                    await self.page.note_throw(*found)
                elif found[1].reason == "exception" and not (
                    self.origins and await self.origins.keep(*found)
                ):
                    await self.note_failure(*found)
            elif session.state == "running" and not self.page:
                await self._learn_process_id()
                self._clock.growth.look(None if self._inquiry.plan.is_remote else session.process_id)
                if not self._inquiry.client:
                    self._wants_input = session.waits_for_input() or await self._only_reads()
                elif self._visit.is_over():
                    self.deadline, self._last_progress = time.monotonic(), 0.0
        return None

    async def move(self, move: Awaitable[None]) -> None:
        """Waits for a step's stop, but no longer than the run lasts. A page settles without ending."""

        async def settled() -> None:
            while not self.is_over:
                await self.session.next_change(self.deadline - time.monotonic())

        if not self.page:
            return await move
        moving = asyncio.ensure_future(move)
        await first_of(moving, settled())
        return moving.result() if moving.done() else None

    async def _wait_for_page(self, page: PageVisit, until: float) -> None:
        """Moves on whatever has been seen stopped, and waits for a new stop or the end of the visit."""
        session = self.session
        for each in list(session.run.debuggees):
            if each.stop and each.stop.seen:
                await each.resume("continue", {"threadId": each.stop.thread_id})
        if not (session.unseen_stop() or page.is_done):
            await session.next_change(until - time.monotonic())
        if stopped := session.unseen_stop():
            session.focus_on(stopped)

    async def _learn_process_id(self) -> None:
        debuggee = self.session.run.main
        if debuggee and debuggee.process_id is None:
            with contextlib.suppress(HaltpointError):
                debuggee.process_id = await debuggee.connection.ask_process_id()

    async def _only_reads(self) -> bool:
        """Whether nothing but its standard input keeps an idle event loop alive."""
        session, debuggee = self.session, self.session.focus
        if not (debuggee and debuggee.language.waits.event_loop and session.run.resources.input is None):
            return False
        is_idle = await live.is_working(session) is False and debuggee.stop is None
        idle = await live.idle_loop(debuggee, live.CPU_SECONDS) if is_idle else None
        return bool(idle and idle.only_reads)

    async def note_failure(self, reader: Reader, stop: Stop) -> Incident:
        stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
        place = failures.place_of(reader, stack)
        earlier = next((each for each in self.incidents if each.place == place), None)
        if earlier and earlier.is_repeated_by(reader, stack):
            earlier.count += 1
            return earlier
        incident = await failures.examine(reader, stop)
        if self.origins:
            self.origins.add_to(incident.finding, incident.thrown)
        if earlier and earlier.thrown.type == incident.thrown.type:
            incident.count += earlier.count
            self.incidents.remove(earlier)
        self.incidents.append(incident)
        if len(self.incidents) > _MAX_INCIDENTS:
            del self.incidents[_MAX_INCIDENTS // 2]
        if incident.ends_run:
            self.deadline = min(self.deadline, time.monotonic() + _DYING_SECONDS)
        return incident

    async def examine_if_running(self) -> None:
        session = self.session
        if session.state == "starting":
            self.evidence.notes.append(f"Time ran out before the program began: {session.run.activity}.")
        elif self.page:
            if not self.page.is_done and session.state != "terminated":
                is_traced = time.monotonic() - self._last_progress < _TRACING_SECONDS
                if not (is_traced and any(not each.trap for each in session.breakpoints)):
                    self._hang = await self.page.examine()
        elif session.state == "terminated" and session.run.main and session.run.exit_code is not None:
            left = await live.read_awaits(session, session.run.main, has_ended=True)
            self._left_awaiting = left.at_exit(session.run.exit_code) if left else None
        elif session.state != "terminated" and not any(each.ends_run for each in self.incidents):
            ours = [e for e in session.breakpoints if not (e.trap or e in self.idle_breakpoints)]
            self._visit.note_sockets()
            self.was_cut_short = bool(ours) or self._visit.went_well
            if self._visit.went_well:
                return
            if not self._wants_input and (unfinished := self._clock.unfinished()):
                self._hang, self.was_cut_short = unfinished, True
                return
            is_tracing = (
                time.monotonic() - self._last_progress < _TRACING_SECONDS or session.state == "stopped"
            )
            if ours and is_tracing and not self._wants_input:
                return  # The tracing has used up the time, so this is no hang.
            if ours and not self._wants_input:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_TRACING_SECONDS):  # A runtime in a call may not answer.
                        await session.change_breakpoints(remove=ours)
            self._hang = await sampling.examine(session, self._wants_input or _reads_input(session))
            if self._hang:
                self._clock.weigh_output(self._hang, session.output.tail(2000)[1])
            if self._hang is None and (found := self.take_stop()) and found[1].reason == "exception":
                (await self.note_failure(*found)).severity = Severity.FATAL
            elif session.focus is None or session.focus.finished:
                await session.wait(time.monotonic() + _DYING_SECONDS)

    def complete_evidence(self, has_ended: bool) -> None:
        session, evidence, plan = self.session, self.evidence, self.session.run.plan
        evidence.exit_code = session.run.exit_code if has_ended else None
        text = session.output.tail(printed.READ_CHARS)[1].replace("\r\n", "\n")
        if self.page:
            evidence.exit_code, evidence.seconds = None, self._clock.seconds
            evidence.timed_out = not (has_ended or self.page.is_done)
            self.page.add_to(evidence, self._hang)
            evidence.notes += [*session.updates.notes]
            evidence.notes += self._clock.advice(evidence.findings) if evidence.timed_out else []
            return
        fatal = failures.not_survived(self.incidents, plan.language, evidence.exit_code, text)
        evidence.timed_out = not (has_ended or self._wants_input or any(each.ends_run for each in fatal))
        evidence.growth = self._clock.growth.described() if evidence.timed_out else None
        evidence.findings = [each.counted() for each in fatal]
        survived = [each for each in self.incidents if each not in fatal]
        self._add_results(fatal, text)
        if evidence.exit_code and not evidence.tests and (error := printed.error_in(text, plan.language)):
            if fatal and fatal[0].finding.top:
                if not (self.origins and all(each.frames for each in fatal[0].finding.related)):
                    evidence.findings[0].related = error.related
            else:
                evidence.findings = [error]
        if evidence.timed_out or self._hang:
            # A thread that has died may be what the others wait for, and a server outlives its requests.
            dead = [each for each in survived if each.severity is Severity.ENDS_THREAD]
            lost = [each for each in survived if each in dead or each.is_in(text)]
            survived = [each for each in survived if each not in lost]
            evidence.findings = [*filter(None, [self._hang]), *evidence.findings]
            evidence.findings += [each.counted() if each in dead else each.logged() for each in lost]
        evidence.findings = evidence.findings or [*filter(None, [self._left_awaiting])]
        self._visit.add_to(evidence)
        if (
            not (evidence.tests or (isinstance(plan.target, Launch) and plan.target.test))
            and (evidence.exit_code or 0) >= 0
        ):
            evidence.notes += [each.as_note(session.show_path) for each in survived[-3:]]
        evidence.notes += [
            each for each in session.updates.notes if not each.startswith(plan.adapter.stepping_notes)
        ]
        if (evidence.exit_code or 0) < 0 and (fault := plan.language.failures.debugger_fault(text)):
            evidence.notes.append(fault)
        is_explained = any(each.kind not in HANGS for each in evidence.findings)
        text = printed.shortened(
            text, plan.language, lambda file: not is_explained and self._inquiry.is_users(file)
        )
        evidence.output = printed.as_output(text)

    def _add_results(self, fatal: list[Incident], text: str) -> None:
        """The runner's own report names and counts the tests. The incidents have their frames."""
        evidence, plan, asked = self.evidence, self.session.run.plan, self._inquiry.plan.target
        evidence.seconds = self._clock.seconds
        reports = (
            each.results(text) for each in ((plan.runner, *runners_of(plan.language)) if plan.runner else ())
        )
        results = next(filter(None, reports), None)
        if not (plan.runner and results):
            return
        has_run = results.passed or results.skipped or results.failed or results.running or fatal
        if (
            isinstance(asked, Launch)
            and asked.test
            and evidence.exit_code == 0
            and (not has_run or plan.runner.misses(asked, text))
        ):
            raise unknown_test(asked.test, plan.runner.known_tests(asked))
        evidence.tests = failed_tests.counts_of(results)
        if evidence.timed_out:
            evidence.notes += self._clock.advice(evidence.findings)
        causes, used = failed_tests.causes_of(results.failed, plan.target.cwd), []
        for cause in causes:
            if incident := failures.behind(cause.tests[0], self.incidents, is_only=len(causes) == 1):
                used.append(incident)
                cause.frames, cause.related = incident.finding.frames, incident.finding.related
                cause.message = cause.message or str(incident.thrown)
        evidence.failed = {name: each.frames for each in causes for name in each.names}
        evidence.findings += [Finding("exit", each) for each in results.problems if plan.follows_command]
        if causes:
            names = {name for each in causes for name in each.names}
            others = [
                e
                for e in fatal
                if e not in used and not (e.test and (e.test in names or not results.running))
            ]
            evidence.findings = [failed_tests.finding(causes), *(each.counted() for each in others)]
            evidence.findings.sort(key=lambda each: each.kind != "crash")


def _reads_input(session: Session) -> bool:
    """Whether a process that someone else started is blocked on its standard input."""
    pid = local_process(session.target)
    is_anywhere = session.plan.language.reads_input_anywhere
    return bool(pid and not session.plan.is_remote and reads_input(pid, is_anywhere))


@contextlib.asynccontextmanager
async def watching(inquiry: Inquiry) -> AsyncIterator[WatchedRun]:
    """Afterwards the evidence says how the run ended, and nothing of ours is running."""
    run = WatchedRun(inquiry)
    session = run.session
    try:
        async with _keeping_partial(run, inquiry.latest - time.monotonic() + 0.5) as run.limit:
            yield run
        async with _keeping_partial(run, WRAP_UP_SECONDS - 2):
            await run.examine_if_running()
        has_ended = session.run.ended and not run.was_cut_short
    finally:
        await session.end("its evidence is gathered")
    if failure := session.run.failure:
        if not (session.run.started and (run.incidents or any(e.progress.hits for e in session.breakpoints))):
            raise failure
        run.evidence.notes.append(session.outcome)
    run.complete_evidence(has_ended)


@contextlib.asynccontextmanager
async def _keeping_partial(run: WatchedRun, seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """Keeps what has been gathered if the debugger stalls, or the program goes away under it."""
    session = run.session
    try:
        async with asyncio.timeout(seconds) as limit:
            yield limit
    except TimeoutError:
        run.evidence.notes.append(f"{session.plan.adapter_name} was too slow to give every detail.")
    except (Disconnected, WrongState):
        await session.wait(time.monotonic() + _DYING_SECONDS)
    except (AdapterFailed, Unanswered) as error:
        if not session.run.started:
            raise
        run.evidence.notes.append(f"Some details are missing: {error}")

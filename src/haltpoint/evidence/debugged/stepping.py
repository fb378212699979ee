"""Moves a debugger through one call, a step at a time."""

import re
import time

from haltpoint.core.frames import StackFrame
from haltpoint.evidence.debugged import frames, results
from haltpoint.evidence.debugged.journal import Journal
from haltpoint.evidence.debugged.run import WatchedRun
from haltpoint.evidence.debugged.scope import function_of, statement_of
from haltpoint.evidence.findings import CallTrace
from haltpoint.evidence.questions import CallQuestion
from haltpoint.evidence.results import Callee
from haltpoint.languages.registry import outline
from haltpoint.languages.syntax.outline import Function
from haltpoint.session import control, snapshot
from haltpoint.session.reading import Reader
from haltpoint.session.stops import Stop

LEVELS = 20_000
_TREE_SHARE = 0.4
_LEAST_MOVE_SECONDS = 0.18
"""A shorter move may be mostly the debugger's own time."""


class RunOver(Exception):
    """The program has ended, or time has run out."""


class Stepper:
    """Moves the thread of one call, and knows where it is and what is being raised."""

    def __init__(
        self,
        run: WatchedRun,
        reader: Reader,
        stack: list[StackFrame],
        trace: CallTrace,
        question: CallQuestion,
    ) -> None:
        """`stack` is the whole stack of a thread that has just entered the call."""
        self._run, self._session, self._debuggee, self._trace = run, run.session, reader.debuggee, trace
        self._reader, self._stack, self._reason = reader, stack, ""
        self._entry, self._depth, self._thread = stack[0], len(stack), stack[0].thread_id
        self._language, self._rules = reader.language, reader.language.calls()
        self._code = outline(self._entry.file)
        self._function = function_of(self._entry) or Function(self._entry.line - 1, self._code.length)
        self._suspends = self._rules.suspends(self._function)
        self._journal = Journal(trace, self._code, self._function, self._rules)
        self._raised: str | None = None
        """An exception that is on its way up."""
        self._is_crash, self._command = False, ""
        self._levels, self._packages = question.depth, question.packages
        now = time.monotonic()
        self._tree_until = now + (run.deadline - now) * _TREE_SHARE
        self._raising: list[Callee] = []
        """The calls of a tree that were under way when the exception was raised."""

    async def _move(self, command: str, by_instruction: bool = False) -> None:
        """Takes one step of our thread. An exception on the way is noted."""
        run, session, thread = self._run, self._session, self._thread
        self._command, began = command, time.monotonic()
        if command == "continue":
            await run.move(control.resume(session, run.deadline))
        else:
            # A step that avoids libraries would run past the end of a call that a library has made.
            is_library = self._language.is_library
            may_return = command == "stepOut" or (
                self._rules.is_interpreted and all(map(is_library, self._stack[1:2]))
            )
            anywhere = may_return and not is_library(self._stack[0])
            step = control.step(
                session,
                run.deadline,
                command,
                thread_id=thread,
                into_libraries=anywhere,
                by_instruction=by_instruction,
            )
            await run.move(step)
        while (found := run.take_stop()) and not self._is_ours(*found):
            if found[1].reason == "exception":
                await (run.page.note_throw(*found) if run.page else run.note_failure(*found))
            await run.move(control.resume(session, run.deadline))
        if found is None:
            raise RunOver
        self._reader, stop = found
        # A step into a function has the debugger read symbols, and skipped rounds are not one line's time.
        if command in ("next", "stepOut") and (took := time.monotonic() - began) >= _LEAST_MOVE_SECONDS:
            self._journal.note_time(took)
        self._reason, thread = stop.reason, stop.thread_id
        self._thread = thread
        self._stack, _ = await self._debuggee.stack(
            thread, LEVELS if self._depth > 6 or self._levels > 1 else frames.DEEPEST
        )
        if stop.reason == "exception":
            self._note_raised(await self._describe_exception(stop))
        elif not self._raised:
            inner = self._stack[: max(len(self._stack) - self._depth, 0)]
            if failure := await self._rules.unwinding(self._reader, inner):
                self._note_raised(failure)

    def _is_ours(self, reader: Reader, stop: Stop) -> bool:
        """A step over an `await` may end on another thread."""
        has_moved = self._suspends and stop.reason == "step"
        return reader.debuggee is self._debuggee and (stop.thread_id == self._thread or has_moved)

    def _note_raised(self, text: str) -> None:
        self._raised = self._journal.step["raised"] = text.strip().partition("\n")[0][:300]

    async def _describe_exception(self, stop: Stop) -> str:
        thrower, self._is_crash = self._stack[frames.first_own(self._reader, self._stack)], False
        if written := self._rules.raised_by(self._stack, statement_of(thrower)):
            return written
        if self._rules.stops_twice:  # If nothing catches it, it is noted at its second stop.
            return str(await snapshot.read_thrown(self._debuggee, stop))
        finding = (await self._run.note_failure(self._reader, stop)).finding
        self._is_crash = finding.kind == "crash"
        return finding.title

    def _position(self) -> int:
        """Whether the thread is in a callee (1), in the call itself (0), or out of it (-1)."""
        top, extra = self._stack[0], len(self._stack) - self._depth
        is_within = top.file == self._entry.file and self._function.first <= top.line <= self._function.last
        is_same = is_within and top.name.rpartition(".")[2] == self._entry.name.rpartition(".")[2]
        if self._suspends and (is_same or not self._raised):  # It comes back on another stack.
            return 0 if is_same else 1
        if extra <= 0:
            return 0 if extra == 0 and is_same else -1
        between = [each.name for each in self._stack[:extra] if not self._language.is_library(each)]
        return (
            0 if is_within and between and all(re.search(self._rules.inner_block, e) for e in between) else 1
        )

    async def _result_ahead(self) -> str | None:
        """What the top frame is about to return, where the debugger stops for that. Empty for nothing."""
        top = self._stack[0]
        if self._reason == "instruction breakpoint":
            return await self._rules.read_result(self._reader, top, function_of(top))
        return await results.shown(self._reader, top, top) if self._rules.shows_result_before_return else None

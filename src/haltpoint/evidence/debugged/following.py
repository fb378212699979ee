"""Steps through one call, into each of its callees and out again, until it returns or raises."""

import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.errors import NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.core.locations import Location
from haltpoint.evidence.debugged import frames, results
from haltpoint.evidence.debugged.callees import CalleeStepper
from haltpoint.evidence.debugged.scope import Scope, statement_of
from haltpoint.evidence.debugged.stepping import RunOver
from haltpoint.languages.registry import outline
from haltpoint.session.breakpoints import Breakpoint

_LOOP_STEPS, _LOOP_SECONDS = 600, 4.0
_LEAST_LOOP_STEPS = 40
_STEPPING_SHARE = 0.6


class Follower(CalleeStepper):
    async def follow(self) -> None:
        """Fills in the trace, as far as it gets."""
        language, filters = self._language, self._session.breakpoints.filters
        await self._journal.begin(await Scope.of(self._reader, self._entry))
        callers = (
            each for each in self._stack[1:] if not (language.is_runtime(each) or language.is_generated(each))
        )
        if self._run.page:  # Its framework makes most calls.
            callers = (each for each in callers if not language.is_library(each))
        self._trace.caller = next(map(frames.named, callers), None)
        try:
            if self._rules.can_stop_on_raise:
                await self._set_filters({"all": None, "uncaught": None})
            await self._rules.stop_before_return(self._reader, self._entry)
            await self._walk()
            await self._rules.stop_before_return(self._reader, None)
        except RunOver:
            self._trace.raised = self._raised
        finally:
            self._journal.close()
            if names := ", ".join(sorted(self._journal.partly_compared)):
                self._session.note(f"Too large to compare whole, so a change may be missing: {names}.")
        if not self._debuggee.finished:
            await self._set_filters(filters)

    async def _set_filters(self, filters: dict[str, str | None]) -> None:
        try:
            await self._session.change_filters(filters)
        except NotSupported:
            return
        self._session.breakpoints.filters_chosen = False

    async def _walk(self) -> None:
        journal, trace, rules = self._journal, self._trace, self._rules
        allowed = (self._run.deadline - time.monotonic()) * _STEPPING_SHARE
        until, guessed, is_same_pass = time.monotonic() + allowed, None, False
        while (position := self._position()) >= 0:
            if self._reason == "exception" or (self._raised and position):
                if not await self._unwind():
                    break
                continue
            if position:
                await self._callee(journal.step, [self._entry])
                is_same_pass = True
                continue
            self._raised, self._raising = None, []
            top = self._stack[0]
            scope = await Scope.of(self._reader, top)
            if (result := await self._result_ahead()) is not None:
                journal.note_changes(await journal.changes(scope))
                trace.returned = rules.describe_result(result, guessed) or "nothing"
                return
            if head := self._long_loop(min(_LOOP_SECONDS, allowed / 3), top.line):
                journal.note_changes(await journal.changes(scope))
                await self._skip(head)
                continue
            await journal.arrive(scope, is_same_pass)
            is_same_pass = False
            if (self._suspends or rules.guesses_results) and not statement_of(top).is_empty:
                guessed = await results.guessed(scope)
            if rules.ends_at_closing_brace and top.line == self._function.last and statement_of(top).is_empty:
                break
            if time.monotonic() > until:
                self._session.note(f"Stepping took too long, so the call ran on unseen from line {top.line}.")
                guessed = None
                journal.stop_timing()
                await self._move("stepOut")
            else:
                await self._step_from(top)
        if self._raised:
            trace.raised = self._raised
            return
        result = (
            None
            if rules.shows_result_before_return or (self._levels > 1 and not self._shows_result)
            else await results.shown(self._reader, self._stack[0], self._entry)
        )
        if not guessed and (unstepped := rules.unstepped_result(self._function)):
            guessed = results.quoted(unstepped)
        unknown = f"a value that {self._debuggee.adapter.name} does not show"
        trace.returned = "nothing" if self._function.returns_nothing else result or guessed or unknown

    async def _step_from(self, top: StackFrame) -> None:
        statement, function = statement_of(top), self._function
        if self._rules.skips_steps(statement):
            await self._run_to(
                [n for n in range(function.first + 1, function.last + 1) if n != top.line], "stepOut"
            )
        elif self._is_at_end(top, function, self._journal.step):
            await self._move("stepOut")
        else:
            has_room = self._journal.has_room_for_calls or self._has_time_for_tree
            await self._move("stepIn" if has_room and statement.has_call else "next")

    async def _unwind(self) -> bool:
        """Follows an exception. False if it has surely left the call."""
        if self._rules.can_step_through_unwinding:
            if self._reason == "exception" and not self._rules.can_stop_on_raise:
                return False  # Only one that nothing catches has stopped.
            await self._move("next" if self._reason == "exception" else "stepOut")
            if self._position() > 0 and self._reason == "step" and self._rules.can_stop_on_raise:
                self._forget_exception()  # A callee has caught it.
            return True
        inner = self._stack[: len(self._stack) - self._depth + 1]
        catching = [
            e for e in inner if not self._language.is_library(e) and outline(e.file).is_guarded(e.line)
        ]
        if not catching or self._is_crash:
            return False
        await self._run_to(range(self._function.first + 1, self._function.last + 1), "continue")
        if catching[0] is not inner[-1]:
            self._forget_exception()
        return True

    def _forget_exception(self) -> None:
        self._raised = None
        for holder in (self._journal.step, *self._raising):
            holder.pop("raised", None)
        for callee in self._raising if self._levels > 1 else ():
            callee["unfollowed"] = True
        self._raising = []

    # Long loops

    def _long_loop(self, seconds: float, line: int) -> int | None:
        """The outermost loop, once it has had its share of steps or time and a round has just begun."""
        journal = self._journal
        for head, (began, count) in list(journal.open.items())[:1]:
            share = max((journal.count - count) / _LOOP_STEPS, (time.monotonic() - began) / seconds)
            if journal.count - count < _LEAST_LOOP_STEPS and time.monotonic() - began < 3 * seconds:
                break
            begins_round = line <= min(self._code.next_code(head + 1), journal.step["line"]) != head
            if head <= line <= journal.loops[head] and (share > 1.2 or (share > 1 and begins_round)):
                return head
        return None

    async def _skip(self, head: int) -> None:
        last = self._journal.loops[head]
        self._journal.skip(head)
        self._session.note(f"The loop at line {head} was too long to follow to its end.")
        leaving = list(filter(self._code.is_return, range(head, last)))
        after = [n for n in range(last + 1, self._function.last + 1) if self._code.lines(n).tokens]
        await self._run_to([*leaving, *after[:20]], "stepOut")

    async def _run_to(self, lines: Sequence[int], command: str) -> None:
        """Runs until the call is at one of the lines, has ended, or meets an exception."""
        file = Path(self._entry.file or "")
        marks = [
            Breakpoint(location=Location(file=str(file), line=line), file=file, line=line, asked_line=line)
            for line in lines[:200]
        ]
        await self._session.change_breakpoints(add=marks)
        if strays := [each for each in marks if each.line not in lines]:
            await self._session.change_breakpoints(remove=strays)
        await self._move(command)
        while (
            self._reason != "exception"
            and len(self._stack) > self._depth
            and self._stack[0].line not in lines
        ):
            await self._move(command)
        await self._session.change_breakpoints(remove=marks)

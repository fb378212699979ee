"""Steps through one call, into each of its callees and out again, until it returns or raises."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.errors import NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.core.locations import Location
from haltpoint.evidence.debugged import frames, results
from haltpoint.evidence.debugged.journal import Journal
from haltpoint.evidence.debugged.run import WatchedRun
from haltpoint.evidence.debugged.scope import RECEIVERS, Scope, function_of, statement_of
from haltpoint.evidence.findings import CallTrace
from haltpoint.evidence.questions import CallQuestion
from haltpoint.evidence.results import Callee, Step
from haltpoint.inside.probe import branches
from haltpoint.languages.registry import outline
from haltpoint.languages.syntax.outline import Function
from haltpoint.session import control, snapshot
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.stops import Stop

_LOOP_STEPS, _LOOP_SECONDS = 600, 4.0
_LEAST_LOOP_STEPS = 40
_CALLEE_STEPS, _PROLOGUE_STEPS, _ARGUMENT_CHARS = 25, 40, 60
_STEPPING_SHARE, _TREE_SHARE, _TREE_STEPS = 0.6, 0.4, 150
LEVELS = 20_000


class _RunOver(Exception):
    """The program has ended, or time has run out."""


class Follower:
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
        self._entry, self._depth = stack[0], len(stack)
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

    async def follow(self) -> None:
        """Fills in the trace, as far as it gets."""
        language, filters = self._language, self._session.breakpoints.filters
        await self._journal.begin(await Scope.of(self._reader, self._entry))
        callers = (
            each for each in self._stack[1:] if not (language.is_runtime(each) or language.is_generated(each))
        )
        self._trace.caller = next(map(frames.named, callers), None)
        try:
            if self._rules.can_stop_on_raise:
                await self._set_filters({"all": None, "uncaught": None})
            await self._rules.stop_before_return(self._reader, self._entry)
            await self._walk()
            await self._rules.stop_before_return(self._reader, None)
        except _RunOver:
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

    # Moving

    async def _move(self, command: str, by_instruction: bool = False) -> None:
        """Takes one step of our thread. An exception on the way is noted."""
        run, session, thread = self._run, self._session, self._entry.thread_id
        self._command = command
        if command == "continue":
            await control.resume(session, run.deadline)
        else:
            # A step that avoids libraries would run past the end of a call that a library has made.
            is_library = self._language.is_library
            may_return = command == "stepOut" or (
                self._rules.is_interpreted and all(map(is_library, self._stack[1:2]))
            )
            anywhere = may_return and not is_library(self._stack[0])
            await control.step(
                session,
                run.deadline,
                command,
                thread_id=thread,
                into_libraries=anywhere,
                by_instruction=by_instruction,
            )
        while (found := run.take_stop()) and (found[0].debuggee, found[1].thread_id) != (
            self._debuggee,
            thread,
        ):
            if found[1].reason == "exception":
                await run.note_failure(*found)
            await control.resume(session, run.deadline)
        if found is None:
            raise _RunOver
        self._reader, stop = found
        self._reason = stop.reason
        self._stack, _ = await self._debuggee.stack(
            thread, LEVELS if self._depth > 6 or self._levels > 1 else frames.DEEPEST
        )
        if stop.reason == "exception":
            self._note_raised(await self._describe_exception(stop))
        elif not self._raised:
            inner = self._stack[: max(len(self._stack) - self._depth, 0)]
            if failure := await self._rules.unwinding(self._reader, inner):
                self._note_raised(failure)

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

    # The call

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
            if time.monotonic() > until:
                self._session.note(f"Stepping took too long, so the call ran on unseen from line {top.line}.")
                guessed = None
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

    @property
    def _has_time_for_tree(self) -> bool:
        return self._levels > 1 and time.monotonic() < self._tree_until

    async def _result_ahead(self) -> str | None:
        """What the top frame is about to return, where the debugger stops for that. Empty for nothing."""
        top = self._stack[0]
        if self._reason == "instruction breakpoint":
            return await self._rules.read_result(self._reader, top, function_of(top))
        return await results.shown(self._reader, top, top) if self._rules.shows_result_before_return else None

    async def _callee(self, holder: Step | Callee, callers: list[StackFrame]) -> None:
        """Notes the function that a step has entered, and leaves it. `callers` begins with the traced one."""
        top, depth, language = self._stack[0], len(self._stack), self._language
        is_direct = self._reason == "step" and top.file and not language.is_runtime(top)
        has_left_user = (
            self._rules.is_interpreted and language.is_library(top) and not language.is_library(self._entry)
        )
        if not is_direct or has_left_user:
            await self._move("stepOut")
            return
        for _ in range(_PROLOGUE_STEPS):
            if not self._rules.is_in_prologue(top):
                break
            await self._move("next", by_instruction=True)
            top = self._stack[0]
        listed = ", ".join(
            f"{each.name}={each.value[:_ARGUMENT_CHARS]}{'…' if len(each.value) > _ARGUMENT_CHARS else ''}"
            for each in (await Scope.of(self._reader, top)).arguments()
            if each.name not in RECEIVERS
        )
        callee: Callee = {"name": re.sub(r".*/", "", top.name), "arguments": listed}
        if self._levels > 1:
            branches.add(holder, callee)
        else:
            self._journal.note_call(callee)
        if top.name == self._entry.name:
            self._session.note("The calls that the traced one makes to itself are not counted.")
        is_entered = not language.is_library(top) or any(
            f"/{each}" in str(top.file) for each in self._packages
        )
        stops_at_return = await self._rules.stop_before_return(self._reader, top)
        result = None
        if len(callers) < self._levels and is_entered:
            result = await self._walk_callee(callee, [*callers, top])
        elif self._rules.shows_result_before_return:
            result = await self._step_to_result(top)
        if stops_at_return:
            if self._reason != "instruction breakpoint" and self._is_in(top, depth) and not self._raised:
                await self._move("stepOut")
            result = await self._result_ahead()
            await self._rules.stop_before_return(self._reader, callers[-1])
        is_inside = self._is_in(top, depth) or (
            self._levels == 1 and self._stack[0].name == top.name and self._position() > 0
        )
        if is_inside and not self._raised:
            await self._move("stepOut")
        while await self._see_if_caught(top, depth):
            while self._is_in(top, depth) and not self._raised:
                await self._move("stepOut")
        is_read = stops_at_return or self._rules.shows_result_before_return
        if self._shows_result and len(self._stack) < depth and not (is_read or self._raised):
            result = await results.shown(self._reader, self._stack[0], top)
        if self._raised:
            callee["raised"] = self._journal.step.pop("raised", self._raised)
            self._raising.append(callee)
        elif result:
            callee["result"] = result

    async def _see_if_caught(self, frame: StackFrame, depth: int) -> bool:
        """Forgets the exception on its way up if it is caught in this callee, where a step shows that."""
        rules = self._rules
        if not (self._raised and rules.can_stop_on_raise and rules.can_step_through_unwinding):
            return False
        if self._reason == "exception" and not self._raising:
            await self._move("next")
        if is_caught := self._reason == "step" and self._is_in(frame, depth):
            self._raised, self._raising = None, []
            self._journal.step.pop("raised", None)
        return is_caught

    @property
    def _shows_result(self) -> bool:
        """Whether a result that is shown now is that of the call which the last step has left."""
        return self._command == "stepOut" or not self._rules.shows_result_after_step_out

    def _is_in(self, frame: StackFrame, depth: int) -> bool:
        """Whether the call that was entered at that depth is still under way."""
        return len(self._stack) >= depth and (self._levels == 1 or self._stack[-depth].name == frame.name)

    async def _walk_callee(self, callee: Callee, callers: list[StackFrame]) -> str | None:
        """Steps through the last of `callers` and into what it calls, until it is about to end or has.

        Returns its result, if that was seen on the way.
        """
        frame, depth = callers[-1], len(self._stack)
        if function := function_of(frame):
            for _ in range(_TREE_STEPS):
                await self._see_if_caught(frame, depth)
                top = self._stack[0]
                if self._raised or not self._is_in(frame, depth) or self._reason == "instruction breakpoint":
                    return None
                if not self._has_time_for_tree:
                    self._session.note("Time allowed following only some callees. Allow more timeout_ms.")
                    break
                if len(self._stack) > depth and not self._is_block(top, function):
                    await self._callee(callee, callers)
                elif result := await self._result_ahead():
                    return result
                elif self._is_at_end(top, function, callee) or self._rules.skips_steps(statement_of(top)):
                    return None
                else:
                    await self._move("stepIn" if statement_of(top).has_call else "next")
        callee["unfollowed"] = True
        return None

    def _is_block(self, frame: StackFrame, function: Function) -> bool:
        """Whether the frame runs a part of the function."""
        return function.first <= frame.line <= function.last and bool(
            re.search(self._rules.inner_block, frame.name)
        )

    def _is_at_end(self, top: StackFrame, function: Function, holder: Step | Callee) -> bool:
        """Whether it is time to step out, where only that shows the result."""
        if top.line != function.last or not self._rules.shows_result_after_step_out:
            return False
        if function.first < function.last or not self._has_time_for_tree:
            return True
        if all(map(self._language.is_library, self._stack[1:2])):  # A step would run past its end.
            self._session.note(f"{top.name} is on one line, so its callees were not followed.")
            return True
        body = outline(top.file).lines(top.line).text.partition("{")[2]  # It is all on one line.
        called = [name for name in re.findall(r"(\w+) ?\(", body) if name not in ("if", "return", "sizeof")]
        return len(holder.get("calls", ())) >= len(called) and not {"for", "while"} & set(called)

    async def _step_to_result(self, callee: StackFrame) -> str | None:
        guessed, function = None, function_of(callee)
        for _ in range(_CALLEE_STEPS):
            if self._raised or self._stack[0].name != callee.name:
                break
            if result := await self._result_ahead():
                return self._rules.describe_result(result, guessed)
            if function and function.is_async and statement_of(self._stack[0]).has("return"):
                guessed = await results.guessed(await Scope.of(self._reader, self._stack[0]))
            await self._move("next")
        return None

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

"""Steps through one call, into each of its callees and out again, until it returns or raises."""

import re
import time
from pathlib import Path

from haltpoint.adapters import go_panics
from haltpoint.adapters.dlv import Delve
from haltpoint.adapters.native import Native
from haltpoint.core.errors import NotSupported
from haltpoint.core.locations import Location
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, results
from haltpoint.evidence.debugged.journal import MAX_CALLS, Journal, arguments
from haltpoint.evidence.debugged.source import outline
from haltpoint.evidence.debugged.watch import Watch
from haltpoint.evidence.shapes import Callee, CallTrace
from haltpoint.languages.syntax.outline import Function
from haltpoint.session import control, snapshot
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader

_LOOP_STEPS, _LOOP_SECONDS = 600, 4.0
_LEAST_LOOP_STEPS = 40
_CALLEE_STEPS, _ARGUMENT_CHARS = 25, 60
_STEPPING_SHARE = 0.6
_LEVELS = 20_000
_INNER_BLOCK = re.compile(r"^(block|rescue|ensure) .*in |-range\d+$")


class _Lost(Exception):
    """The program has ended, or time has run out."""


class Follower:
    def __init__(self, watch: Watch, reader: Reader, thread_id: int, trace: CallTrace) -> None:
        self._watch, self._session, self._debuggee = watch, watch.session, reader.debuggee
        self._thread, self._trace = thread_id, trace
        self._reader = reader
        self._stack: list[Body] = []
        self._reason = ""
        self._raised: str | None = None
        """An exception that is on its way up."""
        self._go = results.GoReturns() if isinstance(reader.debuggee.adapter, Delve) else None
        self._returns: list[Body] = []

    async def follow(self) -> None:
        """Fills in the life, as far as it gets."""
        self._stack, _ = await self._debuggee.stack(self._thread, _LEVELS)
        self._entry, self._depth = self._stack[0], len(self._stack)
        self._code, line = outline(frames.file_of(self._entry)), self._entry.get("line") or 0
        self._function = frames.function_of(self._entry) or Function(line - 1, self._code.length)
        self._language = frames.language(self._entry)
        self._is_js, self._is_scripted = self._language == "js", self._language in ("js", "ruby")
        self._suspends = self._is_js and (self._function.is_async or self._function.is_generator)
        self._journal = Journal(self._trace, self._code, self._function)
        self._journal.begin(await frames.Scope.of(self._reader, self._entry))
        if callers := [
            each
            for each in self._stack[1:]
            if not (self._debuggee.adapter.is_machinery(each) or frames.is_wrapper(each))
        ]:
            self._trace["caller"] = frames.named(callers[0])
        filters = self._session.breakpoints.filters
        try:
            if self._language in ("js", "ruby", "dotnet", "c"):
                await self._filter({"all": None, "uncaught": None})
            if self._go:
                self._returns = await self._go.of(self._reader, self._entry)
                await self._stop_at(self._returns)
            await self._walk()
            await self._stop_at([])
        except _Lost:
            if self._raised:
                self._trace["raised"] = self._raised
        finally:
            self._journal.close()
        if not self._debuggee.finished:
            await self._filter(filters)

    async def _filter(self, filters: dict[str, str | None]) -> None:
        try:
            await self._session.change_filters(filters)
        except NotSupported:
            return
        self._session.breakpoints.filters_chosen = False

    async def _stop_at(self, instructions: list[Body]) -> None:
        if self._go:
            await self._debuggee.request("setInstructionBreakpoints", breakpoints=instructions)

    # Moving

    async def _move(self, command: str) -> None:
        """Takes one step of our thread. An exception on the way is noted."""
        watch, session = self._watch, self._session
        if command == "continue":
            await control.resume(session, watch.deadline)
        else:
            # A step that avoids libraries would run past the end of a call that a library has made.
            is_library = self._debuggee.adapter.is_library
            may_return = command == "stepOut" or (
                self._is_scripted and all(map(is_library, self._stack[1:2]))
            )
            anywhere = may_return and not is_library(self._stack[0])
            await control.step(
                session, watch.deadline, command, thread_id=self._thread, into_libraries=anywhere
            )
        while (found := watch.stopped()) and (found[0].debuggee, found[1].thread_id) != (
            self._debuggee,
            self._thread,
        ):
            if found[1].reason == "exception":
                await watch.note_failure(*found)
            await control.resume(session, watch.deadline)
        if found is None:
            raise _Lost
        self._reader, stop = found
        self._reason = stop.reason
        self._stack, _ = await self._debuggee.stack(
            self._thread, _LEVELS if self._depth > 6 else frames.DEEPEST
        )
        if stop.reason == "exception":
            await self._note_exception()
        elif self._go and not self._raised:
            inner = self._stack[: max(len(self._stack) - self._depth, 0)]
            if panic := next((each for each in inner if each["name"] == go_panics.BEGINS), None):
                self._raise(await results.panic_value(self._reader, panic, inner))

    def _raise(self, text: str) -> None:
        self._raised = self._journal.step["raised"] = text.strip().partition("\n")[0][:300]

    async def _note_exception(self) -> None:
        assert self._debuggee.stop
        if any("__cxa_throw" in each["name"] for each in self._stack[:2]):
            thrower = self._stack[frames.first_own(self._reader, self._stack)]
            thrown = frames.statement_of(thrower).thrown
            return self._raise(thrown.text if thrown else "a C++ exception")
        if self._language == "ruby":  # rdbg stops again if it turns out to be uncaught.
            described = await snapshot.exception(self._debuggee, self._debuggee.stop)
            return self._raise(f"{described['type']}: {described['message']}")
        return self._raise(
            (await self._watch.note_failure(self._reader, self._debuggee.stop)).finding["title"]
        )

    def _position(self) -> int:
        """Whether the thread is in a callee (1), in the call itself (0), or out of it (-1)."""
        top, extra = self._stack[0], len(self._stack) - self._depth
        is_within = frames.file_of(top) == frames.file_of(self._entry) and (
            self._function.first <= (top.get("line") or 0) <= self._function.last
        )
        is_same = is_within and top["name"].rpartition(".")[2] == self._entry["name"].rpartition(".")[2]
        if self._suspends and (is_same or not self._raised):  # It comes back on another stack.
            return 0 if is_same else 1
        if extra <= 0:
            return 0 if extra == 0 and is_same else -1
        between = [each for each in self._stack[:extra] if not self._debuggee.adapter.is_library(each)]
        return 0 if is_within and between and all(_INNER_BLOCK.search(e["name"]) for e in between) else 1

    # The call

    async def _walk(self) -> None:
        journal, trace = self._journal, self._trace
        patience = (self._watch.deadline - time.monotonic()) * _STEPPING_SHARE
        until, foreseen, is_same_pass = time.monotonic() + patience, None, False
        while (position := self._position()) >= 0:
            if self._reason == "exception" or (self._raised and position):
                if not await self._unwind():
                    break
                continue
            if position:
                await self._callee()
                is_same_pass = True
                continue
            self._raised = None
            top = self._stack[0]
            scope = await frames.Scope.of(self._reader, top)
            if (result := await self._result_ahead(top)) is not None:
                journal.note_changes(await journal.changes(scope))
                trace["returned"] = results.promised(result, foreseen) or "nothing"
                return
            if head := self._tedious_loop(min(_LOOP_SECONDS, patience / 3), top["line"]):
                journal.note_changes(await journal.changes(scope))
                await self._skip(head)
                continue
            await journal.arrive(scope, is_same_pass)
            is_same_pass = False
            statement = frames.statement_of(top)
            if (self._suspends or self._language not in ("js", "go")) and not statement.is_empty:
                foreseen = await results.foreseen(scope)
            if time.monotonic() > until:
                self._session.note(
                    f"Stepping took too long, so the call ran on unseen from line {top['line']}."
                )
                foreseen = None
                await self._move("stepOut")
            elif self._language == "c" and statement.has("throw"):
                # A step that lands on lldb's breakpoint for throws runs past it.
                lines = range(self._function.first + 1, self._function.last + 1)
                await self._run_to([each for each in lines if each != top["line"]], "stepOut")
            elif top["line"] == self._function.last and isinstance(self._debuggee.adapter, Native):
                await self._move("stepOut")  # Only this gives the result.
            else:
                has_room = len(journal.step.get("calls", ())) + journal.step.get("more_calls", 0) <= MAX_CALLS
                enters = has_room and statement.has_call
                await self._move("stepIn" if enters else "next")
        if self._raised:
            trace["raised"] = self._raised
            return
        result = None if self._is_js else await results.shown(self._reader, self._stack[0], self._entry)
        unknown = f"a value that {self._debuggee.adapter.name} does not show"
        if self._language == "rust":  # The last expression may have no code of its own.
            foreseen = foreseen or results.final_value(self._function)
        trace["returned"] = "nothing" if self._function.returns_nothing else result or foreseen or unknown

    async def _result_ahead(self, top: Body) -> str | None:
        """What a frame is about to return, in the debuggers that stop there. Empty for nothing."""
        if self._go and self._reason == "instruction breakpoint":
            return await self._go.read(self._reader, top) or ""
        return await results.shown(self._reader, top, top) if self._is_js else None

    async def _callee(self) -> None:
        """Notes the function that a step has entered, and leaves it."""
        top, depth = self._stack[0], len(self._stack)
        is_direct = (
            self._reason == "step" and frames.file_of(top) and not self._debuggee.adapter.is_machinery(top)
        )
        is_library = self._debuggee.adapter.is_library
        if not is_direct or (self._is_scripted and is_library(top) and not is_library(self._entry)):
            return await self._move("stepOut")
        values = arguments(await frames.Scope.of(self._reader, top))
        listed = ", ".join(
            f"{each['name']}={each['value'][:_ARGUMENT_CHARS]}{'…' * (len(each['value']) > _ARGUMENT_CHARS)}"
            for each in values
            if each["name"] not in ("this", "self")
        )
        callee: Callee = {"name": re.sub(r".*/", "", top["name"]), "arguments": listed}
        self._journal.note_call(callee)
        if top["name"] == self._entry["name"]:
            self._session.note("The calls that the traced one makes to itself are not counted.")
        result = None
        if self._go:
            await self._stop_at(await self._go.of(self._reader, top))
            await self._move("stepOut")
            result = await self._result_ahead(self._stack[0])
            await self._stop_at(self._returns)
        elif self._is_js:
            result = await self._step_to_result(top)
        if not self._raised and (
            len(self._stack) >= depth or (self._stack[0]["name"] == top["name"] and self._position() > 0)
        ):
            await self._move("stepOut")
        if self._raised:
            callee["raised"] = self._journal.step.pop("raised", self._raised)
            return None
        if not (self._go or self._is_js):
            result = await results.shown(self._reader, self._stack[0], top)
        if result:
            callee["result"] = result
        return None

    async def _step_to_result(self, callee: Body) -> str | None:
        """V8 shows a result only at the end of the function's own steps."""
        foreseen, function = None, frames.function_of(callee)
        for _ in range(_CALLEE_STEPS):
            if self._raised or self._stack[0]["name"] != callee["name"]:
                break
            if result := await self._result_ahead(self._stack[0]):
                return results.promised(result, foreseen)
            if function and function.is_async and frames.statement_of(self._stack[0]).has("return"):
                foreseen = await results.foreseen(await frames.Scope.of(self._reader, self._stack[0]))
            await self._move("next")
        return None

    async def _unwind(self) -> bool:
        """Follows an exception. False if it has surely left the call."""
        if not isinstance(self._debuggee.adapter, Native):
            if self._go and self._reason == "exception":
                return False
            await self._move("next" if self._reason == "exception" else "stepOut")
            if self._position() > 0 and self._reason == "step" and not self._go:
                self._forget_exception()  # A callee has caught it.
            return True
        # These debuggers lose a step when the stack unwinds.
        inner = self._stack[: len(self._stack) - self._depth + 1]
        catching = [
            each
            for each in inner
            if not self._debuggee.adapter.is_library(each)
            and outline(frames.file_of(each)).is_guarded(each.get("line") or 0)
        ]
        if not catching or (self._raised or "").startswith(("SIG", "stack overflow")):
            return False
        await self._run_to(range(self._function.first + 1, self._function.last + 1), "continue")
        if catching[0] is not inner[-1]:
            self._forget_exception()
        return True

    def _forget_exception(self) -> None:
        self._raised = None
        for holder in (self._journal.step, *self._journal.step.get("calls", ())[-1:]):
            holder.pop("raised", None)

    # Long loops

    def _tedious_loop(self, seconds: float, line: int) -> int | None:
        """The outermost loop, once it has had its share and a round has just begun."""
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

    async def _run_to(self, lines: range | list[int], command: str) -> None:
        """Runs until the call is at one of the lines, has ended, or meets an exception."""
        file = Path(frames.file_of(self._entry) or "")
        marks = [
            Breakpoint(location=Location(file=str(file), line=line), file=file, line=line, asked_line=line)
            for line in list(lines)[:200]
        ]
        await self._session.change_breakpoints(add=marks)
        if strays := [each for each in marks if each.line not in lines]:
            await self._session.change_breakpoints(remove=strays)
        await self._move(command)
        while (
            self._reason != "exception"
            and len(self._stack) > self._depth
            and self._stack[0]["line"] not in lines
        ):
            await self._move(command)
        await self._session.change_breakpoints(remove=marks)

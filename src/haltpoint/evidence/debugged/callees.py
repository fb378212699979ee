"""Steps into the callees of a followed call, and to some depth into theirs."""

import re
import time

from haltpoint.core.frames import StackFrame
from haltpoint.evidence.debugged import results
from haltpoint.evidence.debugged.scope import RECEIVERS, Scope, function_of, statement_of
from haltpoint.evidence.debugged.stepping import Stepper
from haltpoint.evidence.results import Callee, Step
from haltpoint.inside.probe import branches, timing
from haltpoint.languages.registry import outline
from haltpoint.languages.syntax.outline import Function

_CALLEE_STEPS, _TREE_STEPS, _PROLOGUE_STEPS, _ARGUMENT_CHARS = 25, 150, 40, 60


class CalleeStepper(Stepper):
    @property
    def _has_time_for_tree(self) -> bool:
        return self._levels > 1 and time.monotonic() < self._tree_until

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
        if top.name == self._entry.name and function_of(top) == function_of(self._entry):
            self._session.note("The calls that the traced one makes to itself are not counted.")
        is_entered = not language.is_library(top) or any(
            f"/{each}" in str(top.file) for each in self._packages
        )
        stops_at_return = await self._rules.stop_before_return(self._reader, top)
        result, began = None, self._journal.seconds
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
        timing.note_time(callee, self._journal.seconds - began)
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

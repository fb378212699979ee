"""The steps of one call, written down as the debugger passes its lines."""

import time
from typing import Any, cast

from haltpoint.evidence.debugged import frames
from haltpoint.evidence.shapes import Callee, CallTrace, Step, Value
from haltpoint.inside.probe.rounds import Rounds
from haltpoint.languages.syntax.outline import Function, Outline

MAX_CALLS = 4


class Journal:
    def __init__(self, trace: CallTrace, code: Outline, function: Function) -> None:
        self._trace, self._code, self._function = trace, code, function
        self.loops = code.loops(function.first + 1, function.last)
        self._rounds = Rounds(self.loops)
        self._earlier: list[dict[str, Any]] = []
        self.step: dict[str, Any] = {}
        self.open: dict[int, tuple[float, int]] = {}
        """The loops that the call is in, the outermost first, with the time and count at their start."""
        self.count = 0
        self._values: dict[str, str] = {}
        self._mentioned: set[str] = set()

    def begin(self, scope: frames.Scope) -> None:
        self._trace["arguments"] = arguments(scope)
        self._values = {name: str(each["value"]) for name, each in scope.locals.items()}
        self._mentioned = {each["name"] for each in self._trace["arguments"]} | {"this", "self"}
        # Go's named results are declared in the header, and are set from the start.
        declared = self._mentioned | self._function.named_results
        self._values = {name: text for name, text in self._values.items() if name in declared}

    async def arrive(self, scope: frames.Scope, is_same_pass: bool) -> None:
        """Gives the last step its changes, and begins the next."""
        statement, language = self._code.statement(scope.frame["line"]), frames.language(scope.frame)
        line, before = statement.first, self.step.get("line", 0)
        is_repeat = line == before and language == "ruby" and not is_same_pass and bool(self.open)
        is_code = not statement.is_empty
        if line == before and not is_repeat:
            return
        changed = await self.changes(scope)
        for head in self._missed_heads(line, before) if is_code else ():
            previous = self._code.statement(before)
            own = self._code.statement(head).names - ({e[0] for e in previous.assigned} or previous.names)
            self.note_changes({name: text for name, text in changed.items() if name not in own})
            self._add(head)
            changed = {
                name: text for name, text in (changed | await self.changes(scope)).items() if name in own
            }
        self.note_changes(changed)
        is_header = line <= self._function.first <= statement.last < self._function.last
        if is_code and (not is_header or language == "js"):
            self._add(line)

    def _missed_heads(self, line: int, before: int) -> list[int]:
        """The loops that begin a round at this line, although the debugger did not stop on their first."""
        heads = [first for first, last in self.loops.items() if first < line <= last]
        is_back = line <= before and bool(heads) and line == self._code.next_code(heads[-1] + 1)
        return [first for first in heads if first not in self.open or (is_back and first == heads[-1])]

    def _add(self, line: int) -> None:
        self.count += 1
        self.step = {"line": line}
        self._rounds.add(self.step)
        self._mentioned |= self._code.statement(line).names
        around = [first for first, last in self.loops.items() if first <= line <= last]
        self.open = {first: self.open.get(first, (time.monotonic(), self.count)) for first in around}

    async def changes(self, scope: frames.Scope) -> dict[str, str]:
        """The locals that differ from before, and whatever the last statement assigned."""
        now = {
            name: each
            for name, each in scope.locals.items()
            if name in self._mentioned and frames.is_telling(each)
        }
        found = {name: each for name, each in now.items() if self._values.get(name) != str(each["value"])}
        self._values |= {name: str(each["value"]) for name, each in now.items()}
        for path in self._code.statement(self.step.get("line", 0)).assigned[:3]:
            is_head = self.step["line"] in self.loops
            if not is_head and (value := await scope.find(path)):
                found.pop("self" if path[0].startswith("@") else path[0], None)
                found[value["name"]] = value
        return {each["name"]: each["value"] for each in scope.show(found.values())}

    def note_changes(self, changed: dict[str, str]) -> None:
        merged = {each["name"]: each["value"] for each in self.step.get("changed", ())} | changed
        if merged:
            self.step["changed"] = [{"name": name, "value": text} for name, text in merged.items()]

    def note_call(self, callee: Callee) -> None:
        calls = self.step.setdefault("calls", [])
        if len(calls) < MAX_CALLS:
            calls.append(callee)
        else:
            self.step["more_calls"] = self.step.get("more_calls", 0) + 1

    def skip(self, head: int) -> None:
        """The rest of a loop runs unseen. One step stands for it."""
        self.step = {"line": head, "unseen_rounds": True}
        self._earlier += [*self._rounds.steps(), self.step]
        self._mentioned |= self._code.lines(head, self.loops[head]).names
        self._rounds, self.open = Rounds(self.loops), {}

    def close(self) -> None:
        self._trace["steps"] = cast(list[Step], [*self._earlier, *self._rounds.steps()])
        self._trace["lines_run"] = self.count


def arguments(scope: frames.Scope) -> list[Value]:
    """The locals that a function's header names, in a frame that has just been entered."""
    function = frames.function_of(scope.frame)
    if function is None or (function.name and scope.frame["name"] == "<anonymous>"):
        return scope.show(each for name, each in scope.locals.items() if scope.is_set(name))
    named = function.parameters | {"this", "self"}
    return scope.show(
        each
        for name, each in scope.locals.items()
        if name in named and not each["value"].startswith("global {")
    )

"""The steps of one call, written down as the debugger passes its lines."""

import re
import time
from typing import Any, cast

from haltpoint.evidence.debugged import frames, names
from haltpoint.evidence.debugged.source import Outline, outline
from haltpoint.evidence.shapes import Callee, CallTrace, Step, Value
from haltpoint.inside.probe.rounds import Rounds

MAX_CALLS = 4


class Journal:
    def __init__(self, trace: CallTrace, code: Outline, first: int, last: int) -> None:
        self._trace, self._code, self._first = trace, code, first
        self.loops = code.loops(first + 1, last)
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
        declared = (
            self._mentioned | names.words(self.text(self._first))
            if self._code.language == "go"
            else self._mentioned
        )
        self._values = {name: text for name, text in self._values.items() if name in declared}

    def text(self, line: int) -> str:
        return self._code.text(*self._code.statement(line))

    async def arrive(self, scope: frames.Scope, is_same_pass: bool) -> None:
        """Gives the last step its changes, and begins the next."""
        line, before = self._code.statement(scope.frame["line"])[0], self.step.get("line", 0)
        is_repeat = line == before and self._code.language == "ruby" and not is_same_pass and bool(self.open)
        is_code = self._code.next_code(line) == line and self.text(line).strip() != "end"
        if line == before and not is_repeat:
            return
        changed = await self.changes(scope)
        for head in self._missed_heads(line, before) if is_code else ():
            own = names.words(self.text(head)) - names.words(self.text(before).partition("=")[0])
            self.note_changes({name: text for name, text in changed.items() if name not in own})
            self._add(head)
            changed = {
                name: text for name, text in (changed | await self.changes(scope)).items() if name in own
            }
        self.note_changes(changed)
        if is_code and (
            line != self._first or self._code.language == "js" or (not self.loops and self._is_all(line))
        ):
            self._add(line)

    def _missed_heads(self, line: int, before: int) -> list[int]:
        """The loops that begin a round at this line, although the debugger did not stop on their first."""
        heads = [first for first, last in self.loops.items() if first < line <= last]
        is_back = line <= before and bool(heads) and line == self._code.next_code(heads[-1] + 1)
        return [first for first in heads if first not in self.open or (is_back and first == heads[-1])]

    def _is_all(self, line: int) -> bool:
        return self._code.block_end(line) == line

    def _add(self, line: int) -> None:
        self.count += 1
        self.step = {"line": line}
        self._rounds.add(self.step)
        self._mentioned |= names.words(self.text(line))
        around = [first for first, last in self.loops.items() if first <= line <= last]
        self.open = {first: self.open.get(first, (time.monotonic(), self.count)) for first in around}

    async def changes(self, scope: frames.Scope) -> dict[str, str]:
        """The locals that differ from before, and whatever the last statement assigned."""
        text = self.text(self.step.get("line", 0))
        now = {
            name: each
            for name, each in scope.locals.items()
            if name in self._mentioned and frames.is_telling(each)
        }
        found = {name: each for name, each in now.items() if self._values.get(name) != str(each["value"])}
        self._values |= {name: str(each["value"]) for name, each in now.items()}
        for path in names.assigned(text, self._code.language)[:3]:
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
        self._mentioned |= names.words(self._code.text(head, self.loops[head]))
        self._rounds, self.open = Rounds(self.loops), {}

    def close(self) -> None:
        self._trace["steps"] = cast(list[Step], [*self._earlier, *self._rounds.steps()])
        self._trace["lines_run"] = self.count


def arguments(scope: frames.Scope) -> list[Value]:
    """The locals that a function's header names, in a frame that has just been entered."""
    code = outline(frames.file_of(scope.frame))
    function = code.function_at(scope.frame.get("line") or 0)
    if function is None or (function.name and scope.frame["name"] == "<anonymous>"):
        return scope.show(each for name, each in scope.locals.items() if scope.is_set(name))
    line, column = function.body
    header = (
        code.text(function.first, line - 1) * (line > function.first) + " " + code.text(line)[: column - 1]
    )
    if code.language == "ruby":
        header = code.text(*code.statement(function.first))
    if code.language == "go":  # Its results may have names too.
        header = re.sub(r"\)\s*\([^()]*\)\s*\{$", ")", header)
    named = names.words(header) | {"this", "self"}
    return scope.show(
        each
        for name, each in scope.locals.items()
        if name in named and not each["value"].startswith("global {")
    )

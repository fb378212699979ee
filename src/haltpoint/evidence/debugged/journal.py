"""The steps of one call, written down as the debugger passes its lines."""

import time
from typing import cast

from haltpoint.core.frames import Variable
from haltpoint.core.results import Json
from haltpoint.evidence.debugged.scope import RECEIVERS, Scope
from haltpoint.evidence.findings import CallTrace
from haltpoint.evidence.results import Callee, SlowLine, Step
from haltpoint.inside.probe.rounds import Rounds
from haltpoint.inside.probe.timing import LineTimes
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.digests import Digest
from haltpoint.languages.syntax.outline import Function, Outline

MAX_CALLS = 4


class Journal:
    def __init__(self, trace: CallTrace, code: Outline, function: Function, rules: CallRules) -> None:
        self._trace, self._code, self._function, self._rules = trace, code, function, rules
        self.loops = code.loops(function.first + 1, function.last)
        self._rounds = Rounds(self.loops)
        self._earlier: list[Step] = []
        self.step: Step = {"line": 0}
        self.open: dict[int, tuple[float, int]] = {}
        """The loops that the call is in, the outermost first, with the time and count at their start."""
        self.count = 0
        self.seconds = 0.0
        """The time of all slow moves so far."""
        self._times, self._step_began = LineTimes(), 0.0
        self._is_timing = True
        self._digests: dict[str, Digest] = {}
        self._texts: dict[str, str] = {}
        self.partly_compared: set[str] = set()
        """The locals that were too large to compare whole."""
        self._mentioned: set[str] = set()

    async def begin(self, scope: Scope) -> None:
        self._trace.arguments = scope.arguments()
        self._mentioned = {each.name for each in self._trace.arguments} | RECEIVERS
        declared = self._mentioned | self._function.named_results  # These are set from the start.
        await self._compare(scope, [each for name, each in scope.locals.items() if name in declared])

    async def _compare(self, scope: Scope, variables: list[Variable]) -> dict[str, str]:
        """The texts of those that have changed since they were last compared."""
        digests = await scope.rules.digests(scope.reader, scope.frame, variables)
        changed = {}
        for each in variables:
            name, digest = each.name, digests.get(each.name) or Digest(each.value, True)
            before, self._digests[name] = self._digests.get(name), digest
            if not digest.is_whole:
                self.partly_compared.add(name)
            if digest != before:
                text = scope.rules.text_of(scope.reader, each)
                is_hidden = text == self._texts.get(name)
                changed[name] = f"{text} (changed in a part not shown)" if is_hidden else text
                self._texts[name] = text
        return changed

    @property
    def has_room_for_calls(self) -> bool:
        """Whether the step has counted few enough callees for another to be worth entering."""
        return len(self.step.get("calls", ())) + self.step.get("more_calls", 0) <= MAX_CALLS

    async def arrive(self, scope: Scope, is_same_pass: bool) -> None:
        """Gives the last step its changes, and begins the next."""
        statement = self._code.statement(scope.frame.line)
        line, before = statement.first, self.step["line"]
        is_repeat = line == before and self._rules.has_one_line_loops and not is_same_pass and bool(self.open)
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
        if is_code and (not is_header or self._rules.stops_on_header):
            self._add(line)

    def _missed_heads(self, line: int, before: int) -> list[int]:
        """The loops that begin a round at this line, although the debugger did not stop on their first."""
        heads = [first for first, last in self.loops.items() if first < line <= last]
        is_back = line <= before and bool(heads) and line == self._code.next_code(heads[-1] + 1)
        return [first for first in heads if first not in self.open or (is_back and first == heads[-1])]

    def _add(self, line: int) -> None:
        self._time_step()
        self.count += 1
        self.step = {"line": line}
        self._rounds.add(cast(Json, self.step))
        self._mentioned |= self._code.statement(line).names
        around = [first for first, last in self.loops.items() if first <= line <= last]
        self.open = {first: self.open.get(first, (time.monotonic(), self.count)) for first in around}

    async def changes(self, scope: Scope) -> dict[str, str]:
        """The locals that differ from before, and whatever the last statement assigned."""
        now = [
            each
            for name, each in scope.locals.items()
            if name in self._mentioned and scope.rules.is_worth_showing(each)
        ]
        found = await self._compare(scope, now)
        for path in self._code.statement(self.step["line"]).assigned[:3]:
            is_head = self.step["line"] in self.loops
            if not is_head and (value := await scope.find(path)):
                found.pop("self" if path[0].startswith("@") else path[0], None)
                found[value.variable.name] = scope.rules.text_of(scope.reader, value.variable)
        return found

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

    def note_time(self, seconds: float) -> None:
        self.seconds += seconds

    def stop_timing(self) -> None:
        """The call runs on unseen, so further time belongs to no one line."""
        self._time_step()
        self._is_timing = False

    def _time_step(self) -> None:
        if self._is_timing and self.step["line"] and "unseen_rounds" not in self.step:
            self._times.add(self.step["line"], self.seconds - self._step_began)
        self._step_began = self.seconds

    def skip(self, head: int) -> None:
        """The rest of a loop runs unseen. One step stands for it."""
        self._time_step()
        self.step = {"line": head, "unseen_rounds": True}
        self._earlier += [*cast(list[Step], self._rounds.steps()), self.step]
        self._mentioned |= self._code.lines(head, self.loops[head]).names
        self._rounds, self.open = Rounds(self.loops), {}

    def close(self) -> None:
        self._time_step()
        self._trace.slow_lines = cast(list[SlowLine], self._times.slowest())
        self._trace.steps = [*self._earlier, *cast(list[Step], self._rounds.steps())]

"""The DAP requests for the frames and values of one stop."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from haltpoint.bridges.dap_server import Handles
from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.expressions import Evaluator, parse
from haltpoint.dap.types import Body
from haltpoint.recording.records import Reference
from haltpoint.recording.state import GLOBAL, Frame, State, render

UNKNOWN = "There is no %s {number} at this stop. Take one from the latest reply."
_LISTED_CHARS, _EVALUATED_CHARS = 100, 2000


class Member(NamedTuple):
    name: str
    value: Any
    expression: str


class Values:
    def __init__(self, state: State, source: Callable[[str], Body]) -> None:
        self.state = state
        self._source = source
        self._frames = Handles[tuple[list[Frame], int]](UNKNOWN % "frame")
        self._containers = Handles[list[Member] | Member](UNKNOWN % "value")
        """A scope's variables, or an object whose members are read on request."""

    def frame(self, arguments: Body) -> tuple[list[Frame], int]:
        """A request's frame, as a stack and an index into it. With none, DAP means the global scope."""
        if arguments.get("frameId") is None:
            stack = self.state.stack()
            return stack, len(stack) - 1
        return self._frames[arguments["frameId"]]

    def describe_frame(self, frame: Frame) -> Body:
        return {"name": frame.code.name, "line": frame.line, "source": self._source(frame.code.file)}

    def members(self, reference: int) -> Iterable[Member]:
        parent = self._containers[reference]
        if isinstance(parent, list):
            yield from parent
            return
        contents, path = self.state.contents(parent.value), parent.expression
        for index in range(contents.size):
            key = contents.keys[index] if contents.keys else index
            name = render(self.state, key, 60) if contents.kind == "dict" else str(key)
            expression = f"{path}.{name}" if contents.has_attributes else f"{path}[{name}]"
            yield Member(name, self.state.member(parent.value, index), expression)

    def on_stackTrace(self, arguments: Body) -> Body:
        stack, start = self.state.stack(arguments["threadId"]), arguments.get("startFrame", 0)
        listed = [
            {"id": self._frames.add((stack, index)), "column": 1, **self.describe_frame(stack[index])}
            for index in range(start, min(len(stack), start + (arguments.get("levels") or len(stack))))
        ]
        return {"stackFrames": listed, "totalFrames": len(stack)}

    def on_scopes(self, arguments: Body) -> Body:
        stack, index = self.frame(arguments)
        is_module = stack[index].code.name == "<module>"
        scopes: dict[str, list[Member]] = {"Locals": []} if is_module else {"Locals": [], "Globals": []}
        for key, value in self.state.variables(stack[index].number).items():
            name = key.removeprefix(GLOBAL)
            if name != "(exception)" and not (is_module and name == "(return)"):
                scopes["Locals" if is_module or name == key else "Globals"].append(Member(name, value, name))
        listed = [
            {"name": title, "variablesReference": self._containers.add(members), "expensive": False}
            for title, members in scopes.items()
        ]
        return {"scopes": listed}

    def _describe(self, member: Member, room: int) -> Body:
        contents = self.state.find_contents(member.value) if isinstance(member.value, Reference) else None
        return {
            "value": render(self.state, member.value, room),
            "type": self.state.type_name(member.value),
            "variablesReference": self._containers.add(member) if contents and contents.values else 0,
            "evaluateName": member.expression,
        }

    def on_variables(self, arguments: Body) -> Body:
        members = self.members(arguments["variablesReference"])
        return {"variables": [{"name": each.name, **self._describe(each, _LISTED_CHARS)} for each in members]}

    def on_evaluate(self, arguments: Body) -> Body:
        text, scopes = arguments["expression"], history.scopes_for(*self.frame(arguments))
        value = Evaluator(self.state, scopes).value(parse(text))
        described = self._describe(Member(text, value, text), _EVALUATED_CHARS)
        return {**described, "result": described["value"]}

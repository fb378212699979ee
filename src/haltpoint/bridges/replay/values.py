"""The frames and values of one stop, by the numbers that DAP gives them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.expressions import Evaluator, parse
from haltpoint.dap.types import Body
from haltpoint.recording.errors import Refusal
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import Frame, State, render

_LISTED_CHARS, _EVALUATED_CHARS = 100, 2000
_Item = TypeVar("_Item")
Members = Iterator[tuple[str, Any, str]]
"""The name, value and expression of each."""


def numbered(items: Sequence[_Item], number: int, what: str) -> _Item:
    if not 0 < number <= len(items):
        raise Refusal(f"There is no {what} {number} at this stop. Take one from the latest reply.")
    return items[number - 1]


class Values:
    def __init__(self, state: State, source: Callable[[str], Body]) -> None:
        self.state = state
        self._source = source
        self._frames: list[tuple[list[Frame], int]] = []
        self._containers: list[Callable[[], Members]] = []

    def frame(self, arguments: Body) -> tuple[list[Frame], int]:
        """A stack, and the place in it of a request's frame. With none, DAP means the global scope."""
        if arguments.get("frameId") is None:
            stack = self.state.stack()
            return stack, len(stack) - 1
        return numbered(self._frames, arguments["frameId"], "frame")

    def members(self, reference: int) -> Members:
        return numbered(self._containers, reference, "value")()

    def on_stackTrace(self, arguments: Body) -> Body:
        stack, start = self.state.stack(arguments["threadId"]), arguments.get("startFrame", 0)
        listed = []
        for index in range(start, min(len(stack), start + (arguments.get("levels") or len(stack)))):
            self._frames.append((stack, index))
            frame = stack[index]
            listed.append(
                {
                    "id": len(self._frames),
                    "name": frame.code.name,
                    "line": frame.line,
                    "column": 1,
                    "source": self._source(frame.code.file),
                }
            )
        return {"stackFrames": listed, "totalFrames": len(stack)}

    def _refer(self, members: Callable[[], Members]) -> int:
        self._containers.append(members)
        return len(self._containers)

    def on_scopes(self, arguments: Body) -> Body:
        stack, index = self.frame(arguments)
        is_module = stack[index].code.name == "<module>"
        found = self.state.variables(stack[index].number)

        def scope(title: str, is_global: bool) -> Body:
            own = [
                (name.removeprefix("g:"), value)
                for name, value in found.items()
                if (name.startswith("g:") and not is_module) == is_global
            ]
            shown = [
                (name, value, name)
                for name, value in own
                if name != "(exception)" and not (is_module and name == "(return)")
            ]
            return {"name": title, "variablesReference": self._refer(lambda: iter(shown)), "expensive": False}

        return {"scopes": [scope("Locals", False), *([] if is_module else [scope("Globals", True)])]}

    def _describe(self, value: Any, path: str, room: int) -> Body:
        kind = value.type if isinstance(value, Reference | Described) else type(value).__name__
        text = render(self.state, value, room)
        has_members = isinstance(value, Reference) and not text.endswith(("not recorded>", "()", "[]", "{}"))
        has_members = has_members or (
            isinstance(value, Reference) and text[0] != "<" and self.state.contents(value).size > 0
        )
        reference = self._refer(lambda: self._members(value, path)) if has_members else 0
        return {"value": text, "type": kind, "variablesReference": reference, "evaluateName": path}

    def _members(self, value: Reference, path: str) -> Members:
        kind, keys, size, _ = self.state.contents(value)
        for index in range(size):
            name = (
                str(index)
                if not keys
                else render(self.state, keys[index], 60)
                if kind == "dict"
                else str(keys[index])
            )
            inner = f"{path}.{name}" if kind in ("object", "namedtuple") else f"{path}[{name}]"
            yield name, self.state.member(value, index), inner

    def on_variables(self, arguments: Body) -> Body:
        members = self.members(arguments["variablesReference"])
        return {
            "variables": [
                {"name": name, **self._describe(value, path, _LISTED_CHARS)} for name, value, path in members
            ]
        }

    def on_evaluate(self, arguments: Body) -> Body:
        scopes = history.scopes_for(*self.frame(arguments))
        value = Evaluator(self.state, scopes).value(parse(arguments["expression"]))
        described = self._describe(value, arguments["expression"], _EVALUATED_CHARS)
        return {**described, "result": described["value"]}

"""Frames and values, by the numbers that DAP gives them until the target moves."""

import re
from pathlib import PureWindowsPath
from typing import NamedTuple

from haltpoint.bridges.cdb import parsers, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.parsers import Data
from haltpoint.core.errors import BadRequest
from haltpoint.dap.types import Body

_DEEPEST = 0x1000
_PLAIN = re.compile(
    r"(const |unsigned |signed )*(void|bool|char|wchar_t|short|int|_*int64|long|float|double|enum .*)"
)


class _Scope(NamedTuple):
    thread: int
    frame: int
    holder: Data | None = None
    """The value whose members these are; none for the frame's locals."""


class Values:
    def __init__(self, console: Console, machine: Machine) -> None:
        self._console, self._machine = console, machine
        self._scopes: list[_Scope] = []
        self._has_entered = False

    def forget(self) -> None:
        self._scopes = []

    def _number(self, scope: _Scope) -> int:
        self._scopes.append(scope)
        return len(self._scopes)

    def _enter(self, number: int | None) -> _Scope:
        if number is not None and not 0 < number <= len(self._scopes):
            raise BadRequest("That frame or value is from before the target moved.")
        scope = self._scopes[number - 1] if number else _Scope(self._machine.current_thread(), 0)
        self._machine.select_thread(scope.thread)
        self._console.do(f".frame {scope.frame:#x}")
        self._has_entered = True
        return scope

    def leave_frame(self, thread: int | None) -> None:
        """Undoes what reading has selected, before a caller's command. What a command chose stays."""
        if self._machine.selected or self._has_entered:
            self._machine.select_thread(thread or self._machine.current_thread())
        if self._has_entered:
            self._console.do(".frame 0x0")
        self._has_entered = False

    def on_stackTrace(self, arguments: Body) -> Body:
        thread, start = arguments["threadId"], arguments.get("startFrame") or 0
        self._machine.select_thread(thread)
        listed = []
        for frame in self._machine.frames(min(start + (arguments.get("levels") or _DEEPEST), _DEEPEST))[
            start:
        ]:
            offset = f"+{frame['offset']:#x}" if "name" not in frame and frame.get("offset") else ""
            parts = [None if "file" in frame else frame.get("module"), frame.get("name")]
            listed.append(
                {
                    "id": self._number(_Scope(thread, frame["index"])),
                    "name": "!".join(filter(None, parts)) + offset or hex(frame["pc"]),
                    "line": frame.get("line", 0),
                    "column": int("file" in frame),
                    "instructionPointerReference": hex(frame["pc"]),
                    **({"source": _source(frame["file"])} if "file" in frame else {}),
                    **({"isDoubtful": True} if frame.get("is_doubtful") else {}),
                }
            )
        return {"stackFrames": listed}

    def on_scopes(self, arguments: Body) -> Body:
        scope = {"name": "Locals", "presentationHint": "locals", "expensive": False}
        return {"scopes": [{**scope, "variablesReference": arguments["frameId"]}]}

    def on_variables(self, arguments: Body) -> Body:
        scope = self._enter(arguments["variablesReference"])
        if scope.holder:
            found = self._display(scope.holder["evaluateName"], arguments, depth=1)[1]
        else:
            found = parsers.local_variables(self._console.ask("dv /t"))
        listed = [self._describe(scope, each, _member(scope.holder, each["name"])) for each in found]
        if (arguments.get("format") or {}).get("hex") and not scope.holder:
            listed = [{**e, "value": hex(int(e["value"]))} if _is_number(e["value"]) else e for e in listed]
        return {"variables": listed}

    def on_evaluate(self, arguments: Body) -> Body:
        scope, text = self._enter(arguments.get("frameId")), arguments["expression"]
        described = self._describe(scope, self._display(text, arguments)[0], text)
        return {**described, "result": described["value"]}

    def on_setVariable(self, arguments: Body) -> Body:
        scope = self._enter(arguments["variablesReference"])
        name = _member(scope.holder, arguments["name"])
        if name is None:
            raise BadRequest(f"{arguments['name']} is worked out, and cannot be set.")
        return self._assign(scope, name, arguments["value"])

    def on_setExpression(self, arguments: Body) -> Body:
        scope = self._enter(arguments.get("frameId"))
        return self._assign(scope, quoting.expression(arguments["expression"]), arguments["value"])

    def _assign(self, scope: _Scope, name: str, value: str) -> Body:
        self._display(f"{name} = {quoting.expression(value)}", {})
        return self._describe(scope, self._display(name, {})[0], name)

    def on_dataBreakpointInfo(self, arguments: Body) -> Body:
        name = arguments["name"]
        try:
            if arguments.get("asAddress"):
                address, size = int(name, 0), arguments.get("bytes") or 4
            else:
                scope = self._enter(arguments.get("variablesReference") or arguments.get("frameId"))
                path = quoting.expression((scope.holder and _member(scope.holder, name)) or name)
                shown = (self._display(each + path, {})[0]["value"] for each in ("&", "sizeof"))
                address, size = (int(each.split()[0], 0) for each in shown)
        except (BadRequest, ValueError) as error:
            return {"dataId": None, "description": str(error)}
        if size not in (1, 2, 4, 8) or address % size:
            return {
                "dataId": None,
                "description": "a processor watches 1, 2, 4 or 8 aligned bytes. Name a member.",
            }
        return {"dataId": f"{address:#x}/{size}", "description": name, "accessTypes": ["write", "readWrite"]}

    def _display(self, expression: str, arguments: Body, depth: int = 0) -> tuple[Data, list[Data]]:
        asked = quoting.expression(expression) + (
            ",x" if (arguments.get("format") or {}).get("hex") else ",d"
        )
        return parsers.displayed(self._console.do(f"dx -r{depth} {asked}"), asked)

    def _describe(self, scope: _Scope, found: Data, expression: str | None) -> Body:
        described = {**found, "evaluateName": expression} if expression else found
        kind, is_null = found["type"], found["value"] == "0x0"
        has_members = expression and kind and not is_null and not _PLAIN.fullmatch(kind.removesuffix(" *"))
        number = self._number(scope._replace(holder=described)) if has_members else 0
        return {**described, "variablesReference": number}


def _source(file: str) -> Body:
    return {"name": PureWindowsPath(file).name, "path": file}


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) <= 40


def _member(holder: Data | None, name: str) -> str | None:
    """The expression for a member; None for one that a visualiser has made up."""
    if holder is None:
        return name if name.isidentifier() else None
    whole = holder["evaluateName"]
    whole = whole if re.fullmatch(r"[\w.\[\]]+(->[\w.\[\]]+)*", whole) else f"({whole})"
    if re.fullmatch(r"\[\d+\]", name):
        return f"{whole}{name}"
    return f"{whole}{'->' if holder['type'].endswith('*') else '.'}{name}" if name.isidentifier() else None

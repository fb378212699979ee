"""The DAP requests for frames and values, whose numbers last until the target moves."""

import contextlib
import re
from pathlib import PureWindowsPath
from typing import NamedTuple

from haltpoint.bridges.cdb import parsers, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.lines import Unrecognised
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.results import Value
from haltpoint.bridges.dap_server import Handles
from haltpoint.core.errors import BadRequest
from haltpoint.dap.types import Body

_MAX_FRAMES = 0x1000
_DX_PAGE, _MAX_ITEMS = 100, 1000
_SCALAR_TYPE = re.compile(
    r"(const |unsigned |signed )*(void|bool|char|wchar_t|short|int|_*int64|long|float|double|enum .*)"
)


class _Scope(NamedTuple):
    thread: int
    frame: int
    parent: Value | None = None
    """The value whose members these are, named by its expression; none for the frame's locals."""

    def expression_for(self, name: str) -> str | None:
        """The expression for a local or a member; None for one that a visualiser has made up."""
        if self.parent is None:
            return name if name.isidentifier() else None
        whole = self.parent.name
        whole = whole if re.fullmatch(r"[\w.\[\]]+(->[\w.\[\]]+)*", whole) else f"({whole})"
        if re.fullmatch(r"\[\d+\]", name):
            return f"{whole}{name}"
        separator = "->" if self.parent.type.endswith("*") else "."
        return f"{whole}{separator}{name}" if name.isidentifier() else None


class Values:
    def __init__(self, console: Console, machine: Machine) -> None:
        self._console, self._machine = console, machine
        self.scopes = Handles[_Scope]("That frame or value is from before the target moved.")
        self._has_selected_frame = False

    def _select(self, number: int | None) -> _Scope:
        scope = _Scope(self._machine.current_thread(), 0) if number is None else self.scopes[number]
        self._machine.select_thread(scope.thread)
        self._console.run(f".frame {scope.frame:#x}")
        self._has_selected_frame = True
        return scope

    def restore_context(self, thread: int | None) -> None:
        """Undoes the selections made for reading, before a caller's command. Its own selections stay."""
        if self._machine.selected or self._has_selected_frame:
            self._machine.select_thread(thread or self._machine.current_thread())
        if self._has_selected_frame:
            self._console.run(".frame 0x0")
        self._has_selected_frame = False

    def on_stackTrace(self, arguments: Body) -> Body:
        thread, start = arguments["threadId"], arguments.get("startFrame") or 0
        self._machine.select_thread(thread)
        frames = self._machine.frames(min(start + (arguments.get("levels") or _MAX_FRAMES), _MAX_FRAMES))
        listed = []
        for frame in frames[start:]:
            module, name, offset, file, line = frame.place
            title = "!".join(filter(None, [None if file else module, name]))
            title += f"+{offset:#x}" if offset and not name else ""
            listed.append(
                {
                    "id": self.scopes.add(_Scope(thread, frame.level)),
                    "name": title or hex(frame.pc),
                    "line": line or 0,
                    "column": 1 if file else 0,
                    "instructionPointerReference": hex(frame.pc),
                    **({"source": {"name": PureWindowsPath(file).name, "path": file}} if file else {}),
                    **({"isDoubtful": True} if frame.is_doubtful else {}),
                }
            )
        return {"stackFrames": listed}

    def on_scopes(self, arguments: Body) -> Body:
        scope = {"name": "Locals", "presentationHint": "locals", "expensive": False}
        return {"scopes": [{**scope, "variablesReference": arguments["frameId"]}]}

    def on_variables(self, arguments: Body) -> Body:
        scope = self._select(arguments["variablesReference"])
        if scope.parent:
            found = self._members(scope.parent.name, _wants_hex(arguments))
        else:
            found = parsers.local_variables(self._console.ask("dv /t"))
            found = list(map(_in_hex, found)) if _wants_hex(arguments) else found
        listed = [{"name": e.name, **self._describe(scope, e, scope.expression_for(e.name))} for e in found]
        return {"variables": listed}

    def on_evaluate(self, arguments: Body) -> Body:
        scope, text = self._select(arguments.get("frameId")), arguments["expression"]
        described = self._describe(scope, self._display(text, _wants_hex(arguments))[0], text)
        return {**described, "result": described["value"]}

    def on_setVariable(self, arguments: Body) -> Body:
        scope = self._select(arguments["variablesReference"])
        name = scope.expression_for(arguments["name"])
        if name is None:
            raise BadRequest(f"{arguments['name']} is worked out, and cannot be set.")
        return self._assign(scope, name, arguments["value"])

    def on_setExpression(self, arguments: Body) -> Body:
        scope = self._select(arguments.get("frameId"))
        return self._assign(scope, quoting.expression(arguments["expression"]), arguments["value"])

    def _assign(self, scope: _Scope, name: str, value: str) -> Body:
        self._display(f"{name} = {quoting.expression(value)}")
        return self._describe(scope, self._display(name)[0], name)

    def on_dataBreakpointInfo(self, arguments: Body) -> Body:
        name = arguments["name"]
        try:
            if arguments.get("asAddress"):
                address, size = int(name, 0), arguments.get("bytes") or 4
            else:
                scope = self._select(arguments.get("variablesReference") or arguments.get("frameId"))
                path = quoting.expression(scope.expression_for(name) or name)
                shown = (self._display(each + path)[0].text for each in ("&", "sizeof"))
                address, size = (int(each.split()[0], 0) for each in shown)
        except (BadRequest, ValueError) as error:
            return {"dataId": None, "description": str(error)}
        if size not in (1, 2, 4, 8) or address % size:
            why = "a processor watches 1, 2, 4 or 8 aligned bytes. Name a member."
            return {"dataId": None, "description": why}
        return {"dataId": f"{address:#x}/{size}", "description": name, "accessTypes": ["write", "readWrite"]}

    def _display(self, expression: str, in_hex: bool = False) -> tuple[Value, list[Value]]:
        asked = quoting.expression(expression) + (",x" if in_hex else ",d")
        return parsers.displayed(self._console.run(f"dx -r0 {asked}"), asked)

    def _members(self, expression: str, in_hex: bool) -> list[Value]:
        """`dx` lists a container a page at a time, and `-c` skips the items already read."""
        asked = quoting.expression(expression) + (",x" if in_hex else ",d")
        output = self._console.run(f"dx -r1 {asked}")
        found, read = parsers.displayed(output, asked)[1], _DX_PAGE
        with contextlib.suppress(BadRequest, Unrecognised):
            while parsers.has_more_items(output) and read < _MAX_ITEMS:
                page = self._console.run(f"dx -r1 -c {read:d} {asked}")
                known = {each.name for each in found}
                found += [each for each in parsers.displayed(page, asked)[1] if each.name not in known]
                output, read = page, read + _DX_PAGE
        if parsers.has_more_items(output):
            found.append(Value("(more)", "further items are not listed: evaluate them by index", ""))
        return found

    def _describe(self, scope: _Scope, value: Value, expression: str | None) -> Body:
        described: Body = {"value": value.text, "type": value.type, "variablesReference": 0}
        if expression:
            described["evaluateName"] = expression
            is_scalar = _SCALAR_TYPE.fullmatch(value.type.removesuffix(" *"))
            if value.type and value.text != "0x0" and not is_scalar:
                members = scope._replace(parent=value._replace(name=expression))
                described["variablesReference"] = self.scopes.add(members)
        return described


def _wants_hex(arguments: Body) -> bool:
    return bool((arguments.get("format") or {}).get("hex"))


def _in_hex(value: Value) -> Value:
    is_number = value.text.isdecimal() and len(value.text) <= 40
    return value._replace(text=hex(int(value.text))) if is_number else value

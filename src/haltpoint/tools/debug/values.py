"""Actions that read and change values."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Literal

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.frames import Variable
from haltpoint.core.results import Inline, Json, Partial, Result
from haltpoint.dap.client import Refused
from haltpoint.dap.types import read_variable
from haltpoint.session import running, snapshot
from haltpoint.session.reading import EVALUATED_CHARS, Reader
from haltpoint.session.results import (
    NamedValue,
    Value,
    WatchInfo,
)
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index, Text
from haltpoint.tools.results import Message
from haltpoint.tools.text import (
    more_lines,
    rows,
    value_text,
    watch_lines,
)

MAX_WATCHES = 50
_EXPANDED = 20
_CONTEXTS = ("watch", "repl", "hover", "clipboard", "variables")


class Scopes(Result):
    scopes: list[NamedValue]

    def lines(self) -> Iterable[str]:
        return rows("scopes", (f"{each.name} [ref={each.shown.variables_ref}]" for each in self.scopes))


class Variables(Partial):
    variables: list[NamedValue]
    total: int

    def lines(self, indent: str = "") -> Iterable[str]:
        return [f"{indent}{each.name} = {value_text(each.shown)}" for each in self.variables] or [
            "no variables"
        ]


class Evaluated(Result, kw_only=True):
    """The value of an expression, or of a variable that was set."""

    expression: str | None = None
    name: str | None = None
    shown: Inline[Value]
    members: Inline[Variables | None] = None

    def lines(self) -> Iterator[str]:
        yield f"{self.expression or self.name} = {value_text(self.shown)}"
        if self.members:
            yield from self.members.lines(indent="  ")
            yield from more_lines(self.members.more)


class Completions(Partial):
    completions: list[NamedValue]

    def lines(self) -> Iterator[str]:
        yield f"completions: {', '.join(each.name for each in self.completions) or 'none'}"


class Watches(Result):
    watches: list[WatchInfo]

    def lines(self) -> Iterable[str]:
        return watch_lines(self.watches)


@DEBUG.action()
async def scopes(call: Call, frame_id: Index | None = None) -> Scopes:
    """List a frame's scopes, such as its locals and the globals."""
    reader = call.reader("read scopes")
    listed = reader.describe_all(await reader.read_scopes(await reader.frame(frame_id)))
    return Scopes([NamedValue(each.name, Value(variables_ref=each.shown.variables_ref)) for each in listed])


@DEBUG.action(spellings={"ref": "variables_ref", "frame": "frame_id"}, variables_ref=7, start=100, count=20)
async def variables(
    call: Call,
    variables_ref: Index | None = None,
    frame_id: Index | None = None,
    start: Index = 0,
    count: Count | None = None,
    filter: Literal["indexed", "named"] | None = None,
    hex: bool = False,
) -> Variables:
    """List the members of variables_ref, or else a frame's locals."""
    unstopped = running.able_process(call.session, call.session_id) if variables_ref else None
    reader = Reader(call.session, unstopped) if unstopped else call.reader("read variables")
    count = min(count or call.settings.max_variables, call.settings.max_variables)
    if variables_ref:
        call.unused("beside variables_ref", frame_id=frame_id)
        page, total = await reader.read_members(reader.variable(variables_ref), start, count, filter, hex)
    elif filter == "indexed":
        raise BadRequest("Locals have no indexes. Pass the variables_ref of a list.")
    else:
        page, total = await reader.read_locals(await reader.frame(frame_id), start, count, hex)
    again: Json = {"variables_ref": variables_ref, "frame_id": frame_id, "filter": filter}
    more = call.next_page("variables", start, len(page), total, **again)
    return Variables(reader.describe_all(page), total, more=more)


@DEBUG.action(expression="order['qty'] * price")
async def evaluate(
    call: Call, expression: str, frame_id: Index | None = None, context: str = "watch", hex: bool = False
) -> Result | None:
    """Evaluate an expression in a frame. A value that does not show its contents comes with its members."""
    unstopped = running.able_process(call.session, call.session_id)
    reader = Reader(call.session, unstopped) if unstopped else call.reader("evaluate")
    if context not in _CONTEXTS:
        call.unused(f"as it is none of {', '.join(_CONTEXTS)}", context=context)
        context = "watch"
    if unstopped:
        call.unused("while the page runs", frame_id=frame_id, hex=hex)
        with as_bad_request(f"evaluate {expression}"):
            variable = await running.evaluate(call.session, unstopped, expression, call.deadline)
        if variable is None:
            call.moved = True
            return None
        hex = False
    else:
        frame = await reader.frame(frame_id)
        with as_bad_request(f"evaluate {expression}"):
            variable = await reader.read_expression(expression, frame, context, hex)
    if context == "repl":
        call.session.updates.edited()
    shown, members = reader.describe_value(variable, EVALUATED_CHARS), None
    if variable.reference and reader.connection.is_opaque(shown.value or ""):
        with contextlib.suppress(Refused):
            count = min(_EXPANDED, call.settings.max_variables)
            page, total = await reader.read_members(variable, 0, count, None, hex)
            more = call.next_page("variables", 0, len(page), total, variables_ref=shown.variables_ref)
            members = Variables(reader.describe_all(page), total, more=more)
    return _or_done(Evaluated(expression=expression, shown=shown, members=members))


def _or_done(result: Evaluated) -> Result:
    """A statement has no value to show."""
    return result if result.shown.value or result.shown.variables_ref else Message("done")


@DEBUG.action(name="total", value="0")
async def set_variable(
    call: Call, name: str, value: str, variables_ref: Index | None = None, frame_id: Index | None = None
) -> Result:
    """Give a local, or a member of variables_ref, the value of an expression."""
    call.able("supportsSetVariable", "set variables. Call evaluate with an assignment and context=repl.")
    reader = call.reader("set a variable")
    if variables_ref:
        call.unused("beside variables_ref", frame_id=frame_id)
        parent: Variable | None = reader.variable(variables_ref)
    else:
        parent = await reader.scope_with(name, await reader.frame(frame_id))
    if parent is None:
        raise BadRequest(
            f"This frame has no local {name[:100]}. Call variables to list them, or set_expression."
        )
    with as_bad_request(f"set {name}"):
        body = await reader.request(
            "setVariable", variablesReference=parent.reference, name=name, value=value
        )
    call.session.updates.edited()
    shown = reader.describe_value(read_variable({"value": value, **body}, name), EVALUATED_CHARS)
    return _or_done(Evaluated(name=name, shown=shown))


@DEBUG.action(expression="order['qty']", value="3")
async def set_expression(
    call: Call, expression: str, value: str, frame_id: Index | None = None, context: str | None = None
) -> Result:
    """Assign to anything that an expression names. context makes no difference."""
    call.able("supportsSetExpression", "assign to an expression. Call set_variable.")
    call.unused("on set_expression", context=context)
    reader = call.reader("assign")
    frame = await reader.frame(frame_id)
    with as_bad_request(f"set {expression}"):
        body = await reader.request("setExpression", expression=expression, value=value, frameId=frame.id)
    call.session.updates.edited()
    shown = reader.describe_value(read_variable({"value": value, **body}, expression), EVALUATED_CHARS)
    return _or_done(Evaluated(expression=expression, shown=shown))


@DEBUG.action(text="order.")
async def completions(
    call: Call,
    text: Text,
    column: Count | None = None,
    line: Count | None = None,
    frame_id: Index | None = None,
) -> Completions:
    """List the names that could complete an expression."""
    call.able("supportsCompletionsRequest", "complete names. Call variables.")
    reader = call.reader("complete names")
    frame = await reader.frame(frame_id)
    lines = text.split("\n")
    line = call.capped("line", line or len(lines), len(lines))
    column = column and call.capped("column", column, len(lines[line - 1]) + 1)
    before = lines[line - 1][: column - 1 if column else None]
    column = len(before.encode("utf-16-le", "surrogatepass")) // 2 + 1  # DAP counts UTF-16 units.
    body = await reader.request("completions", text=text, column=column, line=line, frameId=frame.id)
    names = sorted(
        {each["label"] for each in body.get("targets") or ()}, key=lambda name: (name[:1] == "_", name)
    )
    shown = names[: call.settings.max_variables]
    more = f"{len(names) - len(shown)} more: pass a longer text" if len(names) > len(shown) else None
    return Completions([NamedValue(name, Value()) for name in shown], more=more)


@DEBUG.action(expression="len(queue)")
async def add_watch(call: Call, expression: str) -> Watches:
    """Show an expression's value at every stop."""
    session = call.session
    session.sources.language.check_expression(expression)
    if len(session.watches) >= MAX_WATCHES:
        raise OverLimit(f"A session may have {MAX_WATCHES} watches. Call remove_watch.")
    if expression not in session.watches.values():
        session.watches[f"w{next(session.watch_numbers)}"] = expression
    return await list_watches(call)


@DEBUG.action(watch_id="w1")
async def remove_watch(call: Call, watch_id: str) -> Watches:
    """Remove a watch."""
    watches = call.session.watches
    if watches.pop(watch_id if watch_id in watches else f"w{watch_id}", None) is None:
        raise BadRequest(
            f"There is no watch {watch_id[:50]}. The session has: {', '.join(watches) or 'none'}."
        )
    return await list_watches(call)


@DEBUG.action()
async def list_watches(call: Call) -> Watches:
    """List the watches, with their values if the program is stopped."""
    call.watches = await snapshot.read_watches(call.session)
    return Watches(call.watches)

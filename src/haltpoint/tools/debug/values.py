"""Actions that read and change values."""

import contextlib
from typing import Literal

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.session import snapshot
from haltpoint.session.reading import EVALUATED_CHARS, Reader
from haltpoint.tools.debug.tool import DEBUG, callers_fault, paged
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Count, Index, Text

MAX_WATCHES = 50
_EXPANDED = 20


@DEBUG.action()
async def scopes(call: Call, frame_id: Index | None = None) -> Result:
    """List a frame's scopes, such as its locals and the globals."""
    reader = call.reader("read scopes")
    described = reader.describe_all(await reader.scopes(await reader.frame(frame_id)))
    return {"scopes": [{key: value for key, value in each.items() if key != "value"} for each in described]}


@DEBUG.action(variables_ref=7, start=100, count=20)
async def variables(
    call: Call,
    variables_ref: Index | None = None,
    frame_id: Index | None = None,
    start: Index = 0,
    count: Count | None = None,
    filter: Literal["indexed", "named"] | None = None,
    hex: bool = False,
) -> Result:
    """List the members of variables_ref, or else a frame's locals."""
    reader = call.reader("read variables")
    count = min(count or call.settings.max_variables, call.settings.max_variables)
    if variables_ref:
        page, total = await reader.children(
            reader.look_up("variables_ref", variables_ref), start, count, filter, hex
        )
    elif filter == "indexed":
        raise BadRequest("Locals have no indexes. Pass the variables_ref of a list.")
    else:
        page, total = await reader.locals(await reader.frame(frame_id), start, count, hex)
    again = {"variables_ref": variables_ref, "frame_id": frame_id, "filter": filter}
    return paged(call, "variables", reader.describe_all(page), start, total, "variables", **again)


@DEBUG.action(expression="order['qty'] * price")
async def evaluate(
    call: Call, expression: str, frame_id: Index | None = None, context: str = "watch", hex: bool = False
) -> Result:
    """Evaluate an expression in a frame. A value that does not show its contents comes with its members."""
    reader = call.reader("evaluate")
    frame = await reader.frame(frame_id)
    with callers_fault(f"evaluate {expression}"):
        variable = await reader.evaluate(expression, frame, context, hex)
    result = _value(reader, variable, "expression")
    if variable.get("variablesReference") and reader.debuggee.adapter.is_opaque(result["value"]):
        with contextlib.suppress(Refused):
            page, total = await reader.children(
                variable, 0, min(_EXPANDED, call.settings.max_variables), None, hex
            )
            listed = reader.describe_all(page)
            result |= paged(
                call, "variables", listed, 0, total, "variables", variables_ref=result["variables_ref"]
            )
    return result


def _value(reader: Reader, variable: Body, key: str) -> Result:
    described = reader.describe(variable, EVALUATED_CHARS)
    if not described["value"] and "variables_ref" not in described:
        return {"message": "done"}
    return {key: described.pop("name"), **described}


@DEBUG.action(name="total", value="0")
async def set_variable(
    call: Call, name: str, value: str, variables_ref: Index | None = None, frame_id: Index | None = None
) -> Result:
    """Give a local, or a member of variables_ref, the value of an expression."""
    call.able("supportsSetVariable", "set variables. Call evaluate with an assignment and context=repl.")
    reader = call.reader("set a variable")
    if variables_ref:
        parent = reader.look_up("variables_ref", variables_ref)
    elif not (parent := await reader.holder(name, await reader.frame(frame_id)) or {}):
        raise BadRequest(
            f"This frame has no local {name[:100]}. Call variables to list them, or set_expression."
        )
    with callers_fault(f"set {name}"):
        body = await reader.request(
            "setVariable", variablesReference=parent["variablesReference"], name=name, value=value
        )
    return _value(reader, {"value": value, **body, "name": name}, "name")


@DEBUG.action(expression="order['qty']", value="3")
async def set_expression(
    call: Call, expression: str, value: str, frame_id: Index | None = None, context: str | None = None
) -> Result:
    """Assign to anything that an expression names. context makes no difference."""
    call.able("supportsSetExpression", "assign to an expression. Call set_variable.")
    reader = call.reader("assign")
    frame = await reader.frame(frame_id)
    with callers_fault(f"set {expression}"):
        body = await reader.request("setExpression", expression=expression, value=value, frameId=frame["id"])
    return _value(reader, {"value": value, **body, "name": expression}, "expression")


@DEBUG.action(text="order.")
async def completions(
    call: Call,
    text: Text,
    column: Count | None = None,
    line: Count | None = None,
    frame_id: Index | None = None,
) -> Result:
    """List the names that could complete an expression."""
    call.able("supportsCompletionsRequest", "complete names. Call variables.")
    reader = call.reader("complete names")
    frame = await reader.frame(frame_id)
    lines = text.split("\n")
    line = min(line or len(lines), len(lines))
    before = lines[line - 1][: column - 1 if column else None]
    column = len(before.encode("utf-16-le", "surrogatepass")) // 2 + 1  # DAP counts UTF-16 units.
    body = await reader.request("completions", text=text, column=column, line=line, frameId=frame["id"])
    names = sorted(
        {each["label"] for each in body.get("targets") or ()}, key=lambda name: (name[:1] == "_", name)
    )
    shown = names[: call.settings.max_variables]
    more = {"more": f"{len(names) - len(shown)} more: pass a longer text"} if len(names) > len(shown) else {}
    return {"completions": [{"name": name} for name in shown], **more}


@DEBUG.action(expression="len(queue)")
async def add_watch(call: Call, expression: str) -> Result:
    """Show an expression's value at every stop."""
    session = call.session
    session.run.adapter.check_expression(expression)
    if len(session.watches) >= MAX_WATCHES:
        raise OverLimit(f"A session may have {MAX_WATCHES} watches. Call remove_watch.")
    if expression not in session.watches.values():
        session.watches[f"w{next(session.watch_numbers)}"] = expression
    return await list_watches(call)


@DEBUG.action(watch_id="w1")
async def remove_watch(call: Call, watch_id: str) -> Result:
    """Remove a watch."""
    watches = call.session.watches
    if watches.pop(watch_id if watch_id in watches else f"w{watch_id}", None) is None:
        raise BadRequest(
            f"There is no watch {watch_id[:50]}. The session has: {', '.join(watches) or 'none'}."
        )
    return await list_watches(call)


@DEBUG.action()
async def list_watches(call: Call) -> Result:
    """List the watches, with their values if the program is stopped."""
    listed = call.in_snapshot["watches"] = await snapshot.watches(call.session)
    return {"watches": listed}

"""The bodies of DAP messages, and reading them into our own types. Adapters bend the specification."""

from collections.abc import Iterator
from typing import Any

from haltpoint.core.frames import Scope, StackFrame, Thread, Thrown, Variable

Body = dict[str, Any]


def read_thread(body: Body) -> Thread:
    return Thread(body["id"], str(body.get("name", "")))


def read_frame(body: Body, thread_id: int) -> StackFrame:
    source = body.get("source") or {}
    hints = {body.get("presentationHint"), source.get("presentationHint")}
    return StackFrame(
        id=body.get("id", 0),
        thread_id=thread_id,
        name=str(body.get("name") or ""),
        file=source.get("path") or None,
        line=body.get("line") or 0,
        column=body.get("column"),
        address=body.get("instructionPointerReference") or None,
        source_name=source.get("name"),
        source_reference=source.get("sourceReference") or 0,
        is_subtle=bool(hints & {"subtle", "deemphasize"}),
        is_native=bool(body.get("native")),
        can_restart=body.get("canRestart") is not False,
    )


def read_variable(body: Body, name: str | None = None) -> Variable:
    """Also reads the answer to `evaluate` or `setVariable`, which has no name of its own."""
    return Variable(
        name=str(body.get("name", "")) if name is None else name,
        value=str(body.get("value", body.get("result", ""))),
        type=str(body.get("type") or ""),
        address=body.get("memoryReference") or None,
        **_members(body),
    )


def read_scope(body: Body) -> Scope:
    return Scope(name=str(body.get("name", "")), hint=body.get("presentationHint") or "", **_members(body))


def read_thrown(body: Body) -> Thrown:
    """Reads the answer to `exceptionInfo`."""
    details = body.get("details") or {}
    message = str(body.get("description") or details.get("message") or "").strip()
    return Thrown(
        str(body.get("exceptionId") or details.get("typeName") or "exception"),
        message,
        (*_causes(details),)[:5],
        is_unhandled=body.get("breakMode") == "unhandled",
    )


def _causes(details: Body) -> Iterator[str]:
    for inner in details.get("innerException") or ():
        yield ": ".join(filter(None, map(inner.get, ("typeName", "message"))))
        yield from _causes(inner)


def _members(body: Body) -> Body:
    keys = {"reference": "variablesReference", "indexed": "indexedVariables", "named": "namedVariables"}
    return {ours: body.get(theirs) or 0 for ours, theirs in keys.items()}

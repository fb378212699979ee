"""Rust's suspended futures: the one that a thread is in `block_on` for, and the tasks of its tokio runtime.

A future is an enum with a case for each `await`, which holds the variables that outlive it.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import objects
from .objects import Value, find
from .parsing import Unsupported

_MAX_TASKS, _MAX_DEPTH, _MAX_CHAINS = 200, 14, 6
_MACHINE = re.compile(r"(.*\{async_(?:fn|block|closure))_env(#\d+\}(?:<.*>)?)")
_RUNNING = 1  # in a task's state


class Body(NamedTuple):
    """What the debug information says of an async function or block."""

    file: str
    line: int
    awaits: list[tuple[int, str]]
    """The line of each `await`, and the type that it awaits."""


def pending(engine: Any) -> dict[str, Any]:
    """`engine` is the debugger's module. `hidden` says why spawned tasks are missing, if they are."""
    root = handle = None
    for value in engine.block_on_variables():
        if root is None and value.type_name.startswith("core::pin::Pin<"):
            root = value
        elif value.kind in ("pointer", "reference"):
            with contextlib.suppress(Exception):
                if value.at(0).type_name in (
                    "tokio::runtime::runtime::Runtime",
                    "tokio::runtime::handle::Handle",
                ):
                    handle = find(value.at(0), "inner")
    tasks = [{"address": 0, "chains": _chains(engine, root)}] if root else []
    hidden = None
    try:
        if handle is None:
            raise Unsupported("no tokio runtime is among the variables of block_on")
        for count, (address, cell) in enumerate(_cells(engine, handle)):
            if count == _MAX_TASKS:
                raise Unsupported(f"only {_MAX_TASKS} are read")
            # The stack of the thread that runs a task is newer than its future.
            if not _innermost(find(find(cell, "header"), "state")).number() & _RUNNING:
                tasks.append({"address": address, "chains": _chains(engine, find(cell, "stage"))})
    except Exception as error:
        hidden = str(error)
    return {"tasks": tasks, "hidden": hidden}


def _innermost(value: Value) -> Value:
    while value.kind == "struct":
        value = value.fields()[0][1]
    return value


def _held(value: Value) -> Value | None:
    """What an enum's case holds."""
    case = value.variant()
    return next((each for _, each in case[1].fields()), None) if case else None


def _cells(engine: Any, handle: Value) -> Iterator[tuple[int, Value]]:
    scheduler = _held(handle)
    if scheduler is None:
        raise Unsupported("the runtime's handle cannot be read")
    lists = find(find(find(objects.target_of(scheduler), "shared"), "owned"), "lists")
    for shard in range(find(lists, "length").number()):
        link = _held(find(find(lists, "data_ptr").at(shard), "head"))
        while link:
            header = find(link)
            poll = find(find(header.at(0), "vtable").at(0), "poll").number()
            # Only the task's own poll function knows the type of its future.
            cell = find(engine.as_type_of_local(header, poll, "harness")).at(0)
            yield header.number(), cell
            link = _held(find(find(find(cell, "trailer"), "owned"), "next"))


def _chains(engine: Any, value: Value, depth: int = 0) -> list[list[dict[str, Any]]]:
    """Each line of suspended calls in a future, the outermost first. `join!` and `select!` have several."""
    if depth > _MAX_DEPTH:
        return []
    if value.kind in ("pointer", "reference"):
        return _chains(engine, value.at(0), depth + 1) if value.number() else []
    if "{async_" not in value.type_name:
        return []
    case = value.variant()
    if not _is_machine(value.type_name):
        members = (case[1] if case else value).fields()
        return [chain for _, each in members for chain in _chains(engine, each, depth + 1)][:_MAX_CHAINS]
    if not (case and case[0].startswith("Suspend")):
        return []
    fields = dict(reversed(case[1].fields()))  # An argument's copy comes before the stale original.
    awaited = fields["__awaitee"]
    function = _MACHINE.sub(r"\1\2", value.type_name)
    body = engine.body_of(function, value.type_name)
    call = {
        "name": function,
        "file": body and body.file,
        "start": body and body.line,
        "line": body and _line(body, int(case[0].removeprefix("Suspend")), awaited.type_name),
        "awaited": awaited.type_name[:300],
        "joins": find(awaited).number() if objects.short_type(awaited).endswith("::JoinHandle") else None,
        "locals": [
            [name, each.type_name[:200], _text(each)]
            for name, each in reversed(fields.items())
            if name and not name.startswith("__") and "{async_" not in each.type_name
        ],
    }
    return [[call, *rest] for rest in _chains(engine, awaited) or [[]]]


def _is_machine(name: str) -> bool:
    bare = name.replace("->", "")
    while (shorter := re.sub(r"<[^<>]*>", "", bare)) != bare:
        bare = shorter
    return bool(_MACHINE.fullmatch(bare))


def _line(body: Body, index: int, awaited: str) -> int | None:
    """The cases are numbered in the order of the source, as a rule. The awaited type must bear that out."""
    awaits = sorted(body.awaits, key=lambda each: each[0])
    fitting = {line for line, kind in awaits if kind == awaited}
    if len(fitting) == 1:
        return fitting.pop()
    return awaits[index][0] if index < len(awaits) and awaits[index][1] == awaited else None


def _text(value: Value) -> str:
    """The insides of a channel or a handle tell nothing, so those are only named."""
    if re.match(r"(&(mut )?|alloc::sync::Arc<)?tokio::", value.type_name):
        return re.sub(r"(\w+::)+|, alloc::alloc::Global| \*$", "", value.type_name)
    try:
        return value.label()
    except Exception as error:
        return f"<{error}>"

"""The pending awaits of an async Rust program, from what `inside/native/futures.py` reads."""

import re
from collections.abc import Sequence
from typing import Any

from haltpoint.adapters.native import NativeConnection, short_name
from haltpoint.core.errors import NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.dap.client import Refused
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.waits import Awaiting, PendingAwaits, Suspended, Wait
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Node

_WAITS = {
    Wait.SLEEP: r"time::sleep::Sleep$|interval",
    Wait.JOIN: r"JoinHandle$",
    Wait.RECEIVE: r"::recv::|oneshot::Receiver",
    Wait.SEND: r"::send::",
    Wait.LOCK: r"::(mutex|rwlock|semaphore)::",
}
_WORTH_HOLDING = re.compile(r"[\w:]*(Sender|Guard|Permit)(<|$)")
_COPIED = re.compile(r"[&*]|([iuf]\d+|[iu]size|bool|char)$")


async def pending(reader: StopReader, library: Sequence[StackFrame]) -> PendingAwaits | None:
    connection = reader.connection
    if not any("block_on" in each.name for each in library) or not isinstance(connection, NativeConnection):
        return None
    try:
        await connection.load_futures()
        found = await connection.call("pending_futures", library[0].id)
    except (NotSupported, Refused) as error:
        return PendingAwaits([], f"The futures under block_on could not be read: {error}")
    tasks = [
        Awaiting(task["address"], [_suspended(call) for call in chain], chain[-1]["joins"])
        for task in found["tasks"]
        for chain in task["chains"]
    ]
    unread = sum(not task["chains"] for task in found["tasks"])
    gaps = [
        found["hidden"] and f"Spawned tasks are not all shown: {found['hidden']}.",
        unread and f"Futures not shown: {unread} (not yet started, behind dyn, or not made by async).",
        not found["tasks"]
        and "The future under block_on is not in the debug information. Build without --release.",
        any("LocalSet" in each.name for each in library) and "The tasks of a LocalSet are not shown.",
    ]
    return PendingAwaits(tasks, " ".join(str(each) for each in gaps if each) or None)


def _suspended(call: dict[str, Any]) -> Suspended:
    name = re.sub(r"::\{(async_fn|impl)#\d+\}", "", short_name(call["name"]))
    awaited = short_name(call["awaited"])
    return Suspended(
        re.sub(r"\{async_block#\d+\}", "{async block}", name),
        call["file"],
        call["line"],
        call["start"],
        next((wait for wait, pattern in _WAITS.items() if re.search(pattern, awaited)), Wait.EVENT),
        [tuple(each) for each in call["locals"]],
    )


def awaited_at(code: Outline, line: int) -> str | None:
    """The source of the future that a line awaits, if it has only one."""
    found = [
        node.children[0].text
        for node in code.root.walk(lambda each: each.first <= line <= each.last)
        if node.type == "await_expression" and line in (node.first, node.last)
    ]
    return " ".join(found[0].split())[:80] if len(found) == 1 else None


def is_worth_holding(type_name: str) -> bool:
    return bool(_WORTH_HOLDING.match(type_name))


def may_be_moved(code: Outline, line: int, name: str, type_name: str) -> bool:
    """A future keeps the bytes of a variable that has been given away, so the source must tell."""
    if _COPIED.match(type_name):
        return False
    around = [
        each
        for each in code.root.walk(lambda e: e.first <= line <= e.last)
        if each.first <= line <= each.last
    ]
    function = next((each for each in around if each.type == "function_item"), code.root)
    is_moved = False
    for node in function.walk():
        if node.type != "identifier" or node.text != name or node.first > line:
            continue
        if declaration := _declaration(node):
            is_moved &= not declaration.parent.first <= line <= declaration.parent.last
        elif _gives_away(node, line) and not _is_shadowed(node, line):
            is_moved = True
    return is_moved


def _declaration(node: Node) -> Node | None:
    pattern = next((each for each in node.lineage() if each.field == "pattern"), None)
    return pattern.parent if pattern and pattern.parent.type == "let_declaration" else None


def _gives_away(node: Node, line: int) -> bool:
    captured = any(
        each.type in ("async_block", "closure_expression") and each.child("move") and each.last < line
        for each in node.lineage()
    )
    is_part = node.parent.type in (
        "field_expression",
        "index_expression",
        "reference_expression",
        "token_tree",
    )
    is_passed = node.field == "value" or node.parent.type.endswith(
        ("arguments", "initializer", "tuple_expression")
    )
    return captured or (is_passed and not is_part)


def _is_shadowed(node: Node, line: int) -> bool:
    """An inner block, which the line is outside of, has declared the name again."""
    return any(
        statement.type == "let_declaration"
        and statement.end <= node.start
        and statement.text_of("pattern") == node.text
        for block in node.lineage()
        if block.type == "block" and not block.first <= line <= block.last
        for statement in block.children
    )

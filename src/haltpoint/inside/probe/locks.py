"""Who waits for what, and who holds it, read from the frames of threads and tasks."""

from __future__ import annotations

import _thread
import ast
import builtins
import contextlib
import dis
import re
import sys
import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from .. import frames
from ..guarded import full_name, type_name
from . import stacks, syntax
from .imports import Rewriter, codes_in
from .peeking import Unreadable, attribute, peek
from .stacks import Place

_LOCKS = ("_thread.lock", "_thread.RLock", "threading._RLock", "asyncio.locks.Lock")
_HOLDABLE = (*_LOCKS, "multiprocessing.synchronize.Lock", "multiprocessing.synchronize.RLock")
_WITH = (ast.With, ast.AsyncWith)


class Hold(NamedTuple):
    """A lock, what the code calls it, and where it was taken."""

    lock: Any
    name: str
    file: str
    line: int


class Acquisitions(Rewriter):
    """Notes who has called `acquire` in the user's code, since a plain lock does not know its owner."""

    def __init__(self) -> None:
        self.owners: Any = weakref.WeakKeyDictionary()
        self._asking: dict[int, Any] = {}
        vars(builtins)["__haltpoint_locks__"] = self

    def wants(self, path: str, code: CodeType | None) -> bool:
        if code is None or frames.is_standard(path) or frames.is_installed(path):
            return False
        return any("acquire" in each.co_names for each in codes_in(code))

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        def ours(method: str, *arguments: Any) -> ast.Call:
            return ast.Call(
                ast.Attribute(ast.Name("__haltpoint_locks__", ast.Load()), method, ast.Load()),
                list(arguments),
                [],
            )

        for node in list(ast.walk(tree)):
            if (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Attribute)
                and node.func.attr == "acquire"
            ):
                name = ast.Constant(ast.unparse(node.func.value))
                node.func.value = ast.copy_location(ours("asking", node.func.value), node.func.value)
                made = ours(
                    "got", ast.copy_location(ast.Call(node.func, node.args, node.keywords), node), name
                )
                node.func, node.args, node.keywords = made.func, made.args, []
        ast.fix_missing_locations(tree)

    def asking(self, lock: Any) -> Any:
        self._asking[_thread.get_ident()] = lock
        return lock

    def got(self, result: Any, name: str) -> Any:
        lock = self._asking.pop(_thread.get_ident(), None)
        if result is True and type(lock) is _thread.LockType:
            frame, threading = sys._getframe(1), sys.modules.get("threading")
            owner = threading.current_thread() if threading else None
            self.owners[lock] = (owner, Hold(None, name, frame.f_code.co_filename, frame.f_lineno))
        return result


def _lock_of(node: Any, place: Place) -> Hold | None:
    with contextlib.suppress(Unreadable):
        lock = peek(node, stacks.scopes_of(place[0]))
        if type_name(type(lock)) == "Condition":
            lock = attribute(lock, "_lock")
        if full_name(type(lock)) in _HOLDABLE:
            return Hold(lock, ast.unparse(node), place[0].f_code.co_filename, node.lineno)
    return None


def _calls(nodes: Any, method: str) -> Iterator[Any]:
    """What the method is called on."""
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method:
            yield node.func.value


def _entered(statement: Any, place: Place) -> int:
    """How many items of a `with` the frame has got past, while it is in the statement's head."""
    first, last = syntax.span(statement)
    line, begun = 0, 0
    for instruction in dis.get_instructions(place[0].f_code):
        line = (
            getattr(getattr(instruction, "positions", None), "lineno", None)
            or instruction.starts_line
            or line
        )
        enters = instruction.opname in ("SETUP_WITH", "BEFORE_WITH", "BEFORE_ASYNC_WITH")
        enters = enters or (instruction.opname == "LOAD_SPECIAL" and "enter" in instruction.argrepr)
        begun += enters and first <= line <= last and instruction.offset <= place[0].f_lasti
    return min(max(begun - 1, 0), len(statement.items) - 1)


def awaited(places: list[Place]) -> Hold | None:
    """The lock that a thread or task is trying to take."""
    found = None
    for place in places:
        statement = stacks.statement_at(place)
        nodes = list(_calls(syntax.header(statement), "acquire")) if statement else []
        if isinstance(statement, _WITH) and place[1] <= syntax.span(statement)[1]:
            nodes = [statement.items[_entered(statement, place)].context_expr]
        # The caller's name for it is the better one.
        found = next(filter(None, (_lock_of(node, place) for node in nodes)), found)
        if not frames.is_standard(place[0].f_code.co_filename) or stacks.name_of(place[0]).endswith(
            ("wait", "lock")
        ):
            return None if stacks.name_of(place[0]).endswith(("Condition.wait", "tstate_lock")) else found
    return found


def held(places: list[Place], guess: bool) -> Iterator[Hold]:
    """The locks of enclosing `with` blocks; with `guess`, also those acquired above and not yet released."""
    for place in places:
        path = syntax.path_to(syntax.tree_of(place[0].f_code.co_filename), place[1])
        start = max(
            (index for index, node in enumerate(path[:-1]) if isinstance(node, syntax.FUNCTIONS)), default=0
        )
        nodes = []
        for statement in path[start:]:
            if isinstance(statement, _WITH):
                in_head = statement is path[-1] and place[1] <= syntax.span(statement)[1]
                nodes += [
                    item.context_expr
                    for item in statement.items[: _entered(statement, place) if in_head else None]
                ]
        if guess and path and not frames.is_standard(place[0].f_code.co_filename):
            above = [
                node for node in ast.walk(path[start]) if getattr(node, "end_lineno", place[1]) < place[1]
            ]
            released = {ast.unparse(node): node.lineno for node in _calls(above, "release")}
            nodes += [
                node for node in _calls(above, "acquire") if released.get(ast.unparse(node), 0) < node.lineno
            ]
        yield from filter(None, (_lock_of(node, place) for node in nodes))


def owner_id(lock: Any) -> int | None:
    """The thread that holds a re-entrant lock."""
    found = re.search(r"owner=(\d+)", repr(lock)) if full_name(type(lock)) == "_thread.RLock" else None
    return int(found[1]) if found else None

"""Who waits for what, and who holds it, read from the frames of threads and tasks."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import ast
import contextlib
import dis
import functools
import gc
import re
import sys
import weakref
from _thread import LockType, get_ident
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from .. import frames
from ..guarded import full_name, type_name
from . import stacks, syntax
from .imports import Rewriter, codes_in
from .peeking import Unreadable, attribute, peek
from .sites import share
from .stacks import Place

_LOCKS = ("_thread.lock", "_thread.RLock", "threading._RLock", "asyncio.locks.Lock")
_GREEN_LOCKS = ("gevent.thread.LockType", "gevent.lock.RLock")
_HOLDABLE = (*_LOCKS, *_GREEN_LOCKS, "multiprocessing.synchronize.Lock", "multiprocessing.synchronize.RLock")
_WITH = (ast.With, ast.AsyncWith)
_statements: dict[tuple[str, int], Any] = {}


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
        self._source = share(self)

    def wants(self, path: str, code: CodeType | None) -> bool:
        if code is None or frames.is_standard(path) or frames.is_installed(path):
            return False
        return any("acquire" in each.co_names for each in codes_in(code))

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        def ours(method: str, *arguments: Any) -> ast.Call:
            return ast.Call(
                ast.Attribute(ast.parse(self._source, mode="eval").body, method, ast.Load()),
                list(arguments),
                [],
            )

        for node in list(syntax.walk(tree)):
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
        self._asking[get_ident()] = lock
        return lock

    def got(self, result: Any, name: str) -> Any:
        lock = self._asking.pop(get_ident(), None)
        if result is True and type(lock) is LockType:
            frame, threading = sys._getframe(1), sys.modules.get("threading")
            owner = threading.current_thread() if threading else None
            self.owners[lock] = (owner, Hold(None, name, frame.f_code.co_filename, frame.f_lineno))
        return result


_text = functools.lru_cache(maxsize=512)(ast.unparse)


def _lock_of(node: Any, place: Place) -> Hold | None:
    with contextlib.suppress(Unreadable):
        lock = peek(node, stacks.scopes_of(place[0]))
        if type_name(type(lock)) == "Condition":
            lock = attribute(lock, "_lock")
        if full_name(type(lock)) in _HOLDABLE:
            return Hold(lock, _text(node), place[0].f_code.co_filename, node.lineno)
    return None


def _calls(nodes: Any, method: str) -> Iterator[Any]:
    """What the method is called on."""
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method:
            yield node.func.value


def _entered(statement: Any, code: CodeType, offset: int) -> int:
    """How many items of a `with` a frame has got past, while it is in the statement's head."""
    first, last = syntax.span(statement)
    line, begun = 0, 0
    for instruction in dis.get_instructions(code):
        line = (
            getattr(getattr(instruction, "positions", None), "lineno", None)
            or instruction.starts_line
            or line
        )
        enters = instruction.opname in ("SETUP_WITH", "BEFORE_WITH", "BEFORE_ASYNC_WITH")
        enters = enters or (instruction.opname == "LOAD_SPECIAL" and "enter" in instruction.argrepr)
        begun += enters and first <= line <= last and instruction.offset <= offset
    return min(max(begun - 1, 0), len(statement.items) - 1)


def statement_at(place: Place) -> Any:
    key = (place[0].f_code.co_filename, place[1])
    if key not in _statements:
        _statements[key] = stacks.statement_at(place)
    return _statements[key]


def awaited(places: list[Place], own: int | None) -> Hold | None:
    """The lock that a thread or task is trying to take. `own` is the index of the program's first frame."""
    found = None
    for index, place in enumerate(places):
        nodes = _wanted(statement_at(place), place[0].f_code, place[1], place[0].f_lasti)
        # The caller's name for it is the better one.
        found = next(filter(None, (_lock_of(node, place) for node in nodes)), found)
        name = stacks.name_of(place[0])
        if index == own or name.endswith(("wait", "lock")):
            return None if name.endswith(("Condition.wait", "tstate_lock")) else found
    return found


# Many threads stand at few places, so what the source says of a place is worked out once.
@functools.lru_cache(maxsize=1024)
def _wanted(statement: Any, code: CodeType, line: int, offset: int) -> list[Any]:
    if isinstance(statement, _WITH) and line <= syntax.span(statement)[1]:
        return [statement.items[_entered(statement, code, offset)].context_expr]
    return list(_calls(syntax.header(statement), "acquire")) if statement else []


def held(places: list[Place], guess: bool) -> Iterator[Hold]:
    """The locks of enclosing `with` blocks; with `guess`, also those acquired above and not yet released."""
    for place in places:
        nodes = _taken(place[0].f_code.co_filename, place[0].f_code, place[1], place[0].f_lasti, guess)
        yield from filter(None, (_lock_of(node, place) for node in nodes))


@functools.lru_cache(maxsize=1024)
def _taken(file: str, code: CodeType, line: int, offset: int, guess: bool) -> list[Any]:
    path = syntax.path_to(syntax.tree_of(file), line)
    start = max((n for n, node in enumerate(path[:-1]) if isinstance(node, syntax.FUNCTIONS)), default=0)
    nodes = []
    for statement in path[start:]:
        if isinstance(statement, _WITH):
            in_head = statement is path[-1] and line <= syntax.span(statement)[1]
            items = statement.items[: _entered(statement, code, offset) if in_head else None]
            nodes += [item.context_expr for item in items]
    if guess and path and not frames.is_standard(file):
        above = [node for node in syntax.walk(path[start]) if getattr(node, "end_lineno", line) < line]
        released = {_text(node): node.lineno for node in _calls(above, "release")}
        nodes += [node for node in _calls(above, "acquire") if released.get(_text(node), 0) < node.lineno]
    return nodes


def owner_id(lock: Any) -> int | None:
    """The thread that holds a re-entrant lock."""
    found = re.search(r"owner=(\d+)", repr(lock)) if full_name(type(lock)) == "_thread.RLock" else None
    return int(found[1]) if found else None


def interruption(frame: FrameType) -> str | None:
    """What a frame's function is, if it is of a kind that the interpreter calls between any two steps."""

    def is_it(function: Any) -> bool:
        function = function.func if type(function) is functools.partial else function
        function = function.__func__ if type(function) is MethodType else function
        return type(function) is FunctionType and function.__code__ is frame.f_code

    caller = frame.f_back
    by_weakref = (
        caller and caller.f_globals.get("__name__") == "weakref" and caller.f_code.co_name == "__call__"
    )
    if frame.f_code.co_name == "__del__" or by_weakref:
        return "finalizer"
    if any(is_it(_signal.getsignal(number)) for number in range(1, _signal.NSIG)):
        return "signal handler"
    return "garbage collector's callback" if any(map(is_it, gc.callbacks)) else None

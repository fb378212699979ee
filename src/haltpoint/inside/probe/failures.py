"""Notices exceptions wherever Python would only print them, and describes them."""

from __future__ import annotations

import atexit
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import frames
from ..guarded import exception_text, type_name
from ..importing import after_import
from . import comparisons, comprehensions, stacks
from .stacks import Data

_MAX_DESCRIBED = 8
_MAX_CAUSES = 4
_ERROR_LEVEL = 40  # logging.ERROR
_HOOKED_MODULES = ("logging", "multiprocessing", "concurrent", "threading", "_pytest", "unittest", "doctest")


def _places(error: BaseException) -> list[stacks.Place]:
    return stacks.visible(list(frames.walk_traceback(error.__traceback__))[::-1])


def _members(error: Any) -> Any:
    return error.exceptions if "BaseExceptionGroup" in map(type_name, type(error).__mro__) else ()


def _related(error: BaseException, seen: set[int]) -> Iterator[tuple[str, BaseException]]:
    """Each related exception and how it is related: the members of a group, then the causes."""
    context = None if error.__suppress_context__ else error.__context__
    links = [("member", each) for each in _members(error)]
    for relation, other in (*links, ("caused by", error.__cause__), ("while handling", context)):
        if other is not None and id(other) not in seen and "RemoteTraceback" not in type_name(type(other)):
            seen.add(id(other))
            yield relation, other
            yield from _related(other, seen)


def _add_difference(error: BaseException, described: list[Data]) -> None:
    own = (each for each in _places(error) if not frames.is_library(each[0].f_code.co_filename))
    place = next(filter(stacks.statement_at, own), None)  # Cython's frames have no source.
    if place and (difference := comparisons.of_failure(error, place)):
        named = stacks.named(place).items()
        next((each for each in described if named <= each.items()), described[0])["difference"] = difference


def describe(error: BaseException) -> Data:
    described = stacks.describe(_places(error), error=error)
    if isinstance(error, AssertionError):
        _add_difference(error, described)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        described.insert(0, {"name": "<source>", "file": error.filename, "line": error.lineno, "locals": []})
    related = []
    others = list(_related(error, {id(error)}))
    for relation, other in others[:_MAX_CAUSES]:
        stack = stacks.describe(_places(other), 2, other, brief=True)
        related.append({"title": f"{relation} {exception_text(other)}", "frames": stack})
    if len(others) > _MAX_CAUSES:
        rest = "; ".join(exception_text(other)[:80] for _, other in others[_MAX_CAUSES:][:6])
        related.append({"title": f"and {len(others) - _MAX_CAUSES} more: {rest}", "frames": []})
    members = [other for relation, other in others if relation == "member"]
    first = next((each for each in members if not _members(each)), None) if _members(error) else None
    title = exception_text(error) + ("" if first is None else f"; the first is {exception_text(first)}")
    return {"title": title, "frames": described, "related": related}


def _exit_text(error: SystemExit) -> str:
    if isinstance(error.code, int):
        return f"exit code {int(error.code)}"
    return f"exit code 1: {exception_text(error).partition(': ')[2]}"


def _before(module: str, path: str, hook: Callable[..., None]) -> None:
    """Has `hook` get the arguments of each call of a module's function or method, before it runs."""

    def install(loaded: Any) -> None:
        class_name, _, name = path.rpartition(".")
        owner = getattr(loaded, class_name) if class_name else loaded
        original = getattr(owner, name)

        def hooked(*args: Any, **options: Any) -> Any:
            hook(*args, **options)
            return original(*args, **options)

        setattr(owner, name, hooked)

    after_import(module, install)


class Failures:
    """Sends the server each exception that ends a thread, task or worker, or that is logged."""

    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        self._causes: dict[str, set[str]] = {}

    def report(self, error: BaseException, origin: str, name: str = "") -> None:
        """`origin` is main, exit, test, thread, task, future, process, worker, log or traceback."""
        try:
            top = [stacks.named(place) for place in _places(error)[:1]]
            cause = f"{origin} {type_name(type(error))} {top}"
            # Exceptions that are only logged have limits of their own, to leave room for fatal ones.
            causes = self._causes.setdefault(origin if origin in ("log", "traceback") else "", set())
            is_new = cause not in causes and len(causes) < _MAX_DESCRIBED
            causes.add(cause)
            described = describe(error) if is_new else {"title": exception_text(error), "frames": top}
            if isinstance(error, SystemExit) and origin == "exit":
                described["title"] = _exit_text(error)
        except Exception as fault:  # A fault of ours must not reach the program.
            cause = origin
            described = {"title": f"{type_name(type(error))} (unexamined: {fault!r})", "frames": []}
        self._send(failure={**described, "origin": origin, "name": name, "cause": cause})

    def install(self) -> None:
        comprehensions.install()
        _before("_pytest.assertion.rewrite", "_call_reprcompare", comparisons.note_pytest)
        _before("threading", "excepthook", self._on_thread_error)
        _before("asyncio.base_events", "BaseEventLoop.call_exception_handler", self._on_task_error)
        _before("multiprocessing.pool", "ExceptionWithTraceback.__init__", self._on_worker_error)
        _before("concurrent.futures.process", "_ExceptionWithTraceback.__init__", self._on_worker_error)
        _before("logging", "Logger.callHandlers", self._on_log)
        _before("traceback", "TracebackException.format", self._on_traceback)
        after_import("multiprocessing.process", self._watch_processes)
        after_import("concurrent.futures._base", lambda base: self._watch_futures(base.Future))

    def _on_thread_error(self, caught: Any) -> None:
        if caught.exc_value is not None and caught.exc_type is not SystemExit:
            self.report(caught.exc_value, "thread", getattr(caught.thread, "name", ""))

    def _on_task_error(self, loop: Any, context: dict[str, Any]) -> None:
        if isinstance(context.get("exception"), BaseException):
            task: Any = context.get("future") or context.get("task")
            self.report(context["exception"], "task", task.get_name() if hasattr(task, "get_name") else "")

    def _on_worker_error(self, carrier: Any, error: BaseException, traceback: Any) -> None:
        """A pool sends a worker's exception to the parent without its frames."""
        self.report(error, "worker")

    def _on_log(self, logger: Any, record: Any) -> None:
        error = record.exc_info[1] if type(record.exc_info) is tuple else None
        if isinstance(error, BaseException) and record.levelno >= _ERROR_LEVEL and record.name != "asyncio":
            self.report(error, "log")

    def _on_traceback(self, formatted: Any, *_: Any, **__: Any) -> None:
        """Servers often print a request's exception without `logging`."""
        error = sys.exc_info()[1]
        modules = (str(each.f_globals.get("__name__")) for each in frames.callers(sys._getframe(2)))
        is_first = vars(formatted).setdefault("_haltpoint_first", mark := object()) is mark
        caller = next((each for each in modules if each != "traceback"), "").partition(".")[0]
        if isinstance(error, Exception) and caller not in _HOOKED_MODULES and is_first:
            self.report(error, "traceback")

    def _watch_futures(self, kind: Any) -> None:
        """Reports the exception of a pool's future if nobody ever reads it."""
        unread: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

        # Wrapping `result` would show in the traceback.
        def read(future: Any) -> Any:
            vars(future).pop("_haltpoint_unread", None)
            return vars(future)["_exception"]

        def write(future: Any, error: Any) -> None:
            vars(future)["_exception"] = error
            if isinstance(error, Exception):
                vars(future)["_haltpoint_unread"], unread[id(future)] = True, future

        def forget(*futures: Any) -> None:
            for future in futures:
                if future.__dict__.pop("_haltpoint_unread", None):
                    self.report(future.__dict__["_exception"], "future")

        kind._exception, kind.__del__ = property(read, write), forget
        atexit.register(lambda: forget(*unread.values()))

    def _watch_processes(self, process: Any) -> None:
        # A failing child reads its name to print it. Wrapping `run` would show in the traceback.
        def name(child: Any) -> Any:
            error = sys.exc_info()[1]
            if error is not None and sys._getframe(1).f_code.co_name == "_bootstrap":
                self.report(error, "process", child._name)
            return child._name

        process.BaseProcess.name = process.BaseProcess.name.getter(name)

"""Notices exceptions wherever Python would only print them, and describes them."""

from __future__ import annotations

import atexit
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import frames
from ..guarded import ReprFailed, guarded_repr, type_name
from . import stacks
from .imports import after_import
from .stacks import Data

_MAX_DESCRIBED = 8
_MAX_CAUSES = 4
_WATCHED_ALREADY = ("logging", "multiprocessing", "concurrent", "threading", "_pytest", "unittest", "doctest")


class _Message:
    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __repr__(self) -> str:
        return str(self.error)


def headline(error: BaseException) -> str:
    """`Type: message`."""
    try:
        message = guarded_repr(_Message(error))[:20_000]
    except ReprFailed as failure:
        message = f"<{str(failure).replace('repr', 'str')}>"
    notes = vars(error).get("__notes__")
    message = (
        "\n".join([message, *(note for note in notes if type(note) is str)])
        if type(notes) is list
        else message
    )
    return f"{type_name(type(error))}: {message}" if message else type_name(type(error))


def _places(error: BaseException) -> list[stacks.Place]:
    return stacks.visible(
        [(each.tb_frame, each.tb_lineno) for each in frames.entries(error.__traceback__)][::-1]
    )


def _members(error: Any) -> Any:
    return error.exceptions if "BaseExceptionGroup" in map(type_name, type(error).__mro__) else ()


def _others(error: BaseException, seen: set[int]) -> Iterator[tuple[str, BaseException]]:
    """The members of a group, then the causes."""
    context = None if error.__suppress_context__ else error.__context__
    links = [("member", each) for each in _members(error)]
    for relation, other in (*links, ("caused by", error.__cause__), ("while handling", context)):
        if other is not None and id(other) not in seen and "RemoteTraceback" not in type_name(type(other)):
            seen.add(id(other))
            yield relation, other
            yield from _others(other, seen)


def describe(error: BaseException) -> Data:
    described = stacks.describe(_places(error), error=error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        described.insert(0, {"name": "<source>", "file": error.filename, "line": error.lineno, "locals": []})
    related = []
    others = list(_others(error, {id(error)}))
    for relation, other in others[:_MAX_CAUSES]:
        related.append(
            {
                "title": f"{relation} {headline(other)}",
                "frames": stacks.describe(_places(other), 2, other, brief=True),
            }
        )
    if len(others) > _MAX_CAUSES:
        rest = "; ".join(headline(other)[:80] for _, other in others[_MAX_CAUSES:][:6])
        related.append({"title": f"and {len(others) - _MAX_CAUSES} more: {rest}", "frames": []})
    members = [other for relation, other in others if relation == "member"]
    first = next((each for each in members if not _members(each)), None) if _members(error) else None
    title = headline(error) + ("" if first is None else f"; the first is {headline(first)}")
    return {"title": title, "frames": described, "related": related}


class Failures:
    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        self._causes: dict[str, set[str]] = {}

    def report(self, error: BaseException, origin: str, name: str = "") -> None:
        """`origin` is main, exit, test, thread, task, future, process, worker, log or traceback."""
        try:
            top = [stacks.named(place) for place in _places(error)[:1]]
            cause = f"{origin} {type_name(type(error))} {top}"
            # What the program goes on from must leave room for what it may yet die of.
            causes = self._causes.setdefault(origin if origin in ("log", "traceback") else "", set())
            is_new = cause not in causes and len(causes) < _MAX_DESCRIBED
            causes.add(cause)
            described = describe(error) if is_new else {"title": headline(error), "frames": top}
        except Exception as fault:  # The program must not suffer for it.
            cause, described = (
                origin,
                {"title": f"{type_name(type(error))} (unexamined: {fault!r})", "frames": []},
            )
        self._send(failure={**described, "origin": origin, "name": name, "cause": cause})

    def install(self) -> None:
        after_import("threading", self._watch_threads)
        after_import("asyncio.base_events", self._watch_tasks)
        after_import("multiprocessing.process", self._watch_processes)
        after_import("multiprocessing.pool", lambda pool: self._watch_workers(pool.ExceptionWithTraceback))
        after_import(
            "concurrent.futures.process", lambda pool: self._watch_workers(pool._ExceptionWithTraceback)
        )
        after_import("concurrent.futures._base", lambda base: self._watch_futures(base.Future))
        after_import("logging", self._watch_logs)
        after_import("traceback", lambda module: self._watch_tracebacks(module.TracebackException))

    def _watch_threads(self, threading: Any) -> None:
        def excepthook(caught: Any) -> None:
            if caught.exc_value is not None and caught.exc_type is not SystemExit:
                self.report(caught.exc_value, "thread", getattr(caught.thread, "name", ""))
            stock(caught)

        stock, threading.excepthook = threading.excepthook, excepthook

    def _watch_tasks(self, events: Any) -> None:
        def call_exception_handler(loop: Any, context: dict[str, Any]) -> None:
            if isinstance(context.get("exception"), BaseException):
                task: Any = context.get("future") or context.get("task")
                self.report(
                    context["exception"], "task", task.get_name() if hasattr(task, "get_name") else ""
                )
            stock(loop, context)

        stock = events.BaseEventLoop.call_exception_handler
        events.BaseEventLoop.call_exception_handler = call_exception_handler

    def _watch_futures(self, kind: Any) -> None:
        """A pool's future loses its exception in silence, unless someone asks for it."""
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

    def _watch_workers(self, carrier: Any) -> None:
        """A pool sends a worker's exception to the parent, without its frames."""

        def pack(packed: Any, error: BaseException, traceback: Any) -> None:
            self.report(error, "worker")
            stock(packed, error, traceback)

        stock, carrier.__init__ = carrier.__init__, pack

    def _watch_tracebacks(self, kind: Any) -> None:
        """Servers often print a request's exception without `logging`."""

        def format_(formatted: Any, *args: Any, **options: Any) -> Any:
            error = sys.exc_info()[1]
            modules = (str(each.f_globals.get("__name__")) for each in frames.callers(sys._getframe(1)))
            is_first = vars(formatted).setdefault("_haltpoint_first", mark := object()) is mark
            asker = next((each for each in modules if each != "traceback"), "").partition(".")[0]
            if isinstance(error, Exception) and asker not in _WATCHED_ALREADY and is_first:
                self.report(error, "traceback")
            return stock(formatted, *args, **options)

        stock, kind.format = kind.format, format_

    def _watch_logs(self, logging: Any) -> None:
        def handle(logger: Any, record: Any) -> None:
            error = record.exc_info[1] if type(record.exc_info) is tuple else None
            if (
                isinstance(error, BaseException)
                and record.levelno >= logging.ERROR
                and record.name != "asyncio"
            ):
                self.report(error, "log")
            stock(logger, record)

        stock, logging.Logger.callHandlers = logging.Logger.callHandlers, handle

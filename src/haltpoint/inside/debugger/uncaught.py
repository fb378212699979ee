"""Hears of an exception that ends a thread from the hooks that report it.

pydevd would watch each frame unwind instead, marking every exception and keeping frames alive.
"""

from __future__ import annotations

import _thread
import sys
from collections.abc import Callable
from typing import Any

import pydevd

from . import threads
from .exceptions import stop_at_failure
from .patching import around, wrap

_IGNORED = "Exception ignored in thread started by"
_NAMES_NO_OBJECT = sys.version_info >= (3, 13)
"""Whether `sys.unraisablehook` gets only the `repr` of a failed thread's function."""


def _stopping_first(report: Callable[[Any], None]) -> Callable[[Any], None]:
    def stop_then_report(thread: Any) -> None:
        if (error := sys.exc_info()[1]) is not None:
            stop_at_failure(error, "")
        del error
        report(thread)

    return stop_then_report


@threads.amendments.append
def _watch_new_threads(threading: Any) -> None:
    wrap(threading, "_make_invoke_excepthook", lambda original: _stopping_first(original()))
    start = getattr(vars(threading).get("_start_new_thread"), "__wrapped__", None)
    if type(start) is type(len):  # Its threads need no `_BareThread` under them.
        threading._start_new_thread = start


def watch_running_program() -> None:
    """Hooks the threads that began before the debugger came, the main one included."""
    for thread in sys.modules["threading"].enumerate():
        if report := vars(thread).get("_invoke_excepthook"):
            vars(thread)["_invoke_excepthook"] = _stopping_first(report)
    print_error = sys.excepthook

    def stop_then_print(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if sys._getframe().f_back is None and not isinstance(error, KeyboardInterrupt):
            stop_at_failure(error, "")
        print_error(kind, error, traceback)

    sys.excepthook = stop_then_print


class _BareThread:
    """The function of a thread that is started without `threading`, whose hooks it therefore misses."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __repr__(self) -> str:
        return repr(self._function)  # It follows `_IGNORED`.

    def __call__(self, /, *args: object, **options: object) -> None:
        if (debugger := pydevd.get_global_debugger()) is not None:
            debugger.enable_tracing()
        try:
            self._function(*args, **options)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            stop_at_failure(error, "")
            hook: Any = getattr(sys, "unraisablehook", None)
            if _NAMES_NO_OBJECT or hook in (None, sys.__unraisablehook__) or isinstance(error, SystemExit):
                raise
            details = (type(error), error, error.__traceback__, _IGNORED, self._function)
        else:
            return
        # Python would give the program's hook this wrapper as the object.
        try:
            hook(_hook_arguments(details))
        finally:
            del details  # Its traceback leads back to this frame.


def _hook_arguments(details: Any) -> Any:
    """What `sys.unraisablehook` takes. No module offers the class."""
    return next(each for each in tuple.__subclasses__() if each.__name__ == "UnraisableHookArgs")(details)


@around(sys.modules[_thread.__name__], "start_new_thread")
def _watch_bare_thread(original: Any, *args: Any) -> Any:
    if args and callable(args[0]):
        return original(_BareThread(args[0]), *args[1:])
    return original(*args)

"""Reads the debugged program's objects without changing the program or hanging it."""

from __future__ import annotations

import _thread
from collections.abc import Callable, Iterator, Mapping
from contextvars import copy_context
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

REPR_SECONDS = 0.5
LITERALS = (int, float, str, bytes, bool, type(None))
BUILTIN_DESCRIPTORS = (GetSetDescriptorType, MemberDescriptorType)
"""Those of slots and of `__dict__`. Reading through them runs none of the program's code."""

# A metaclass can intercept `cls.__name__` and its like, but not the descriptors of `type` itself.
type_name: Callable[[type], str] = type.__dict__["__name__"].__get__
bases: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
namespace: Callable[[type], Mapping[str, Any]] = type.__dict__["__dict__"].__get__
_module: Callable[[type], object] = type.__dict__["__module__"].__get__

# Keyed by id, since hashing a class runs its metaclass. Holding the class keeps the id taken.
_hung: dict[tuple[int, object], type] = {}


class ReprFailed(Exception):
    """A `__repr__` gave no text. The message says why, in a few words."""


class _Abandoned(BaseException):
    """Raised within a `__repr__` that is out of time."""


def full_name(cls: type) -> str:
    """The class's module and name, as in `collections.deque`."""
    try:
        module = _module(cls)
    except AttributeError:
        module = None
    return f"{module if type(module) is str else ''}.{type_name(cls)}"


def lookup(cls: type, name: str) -> tuple[type, Any]:
    """The class that defines `name` for `cls`, and the definition; `(object, None)` if none does."""
    for base in bases(cls):
        if name in namespace(base):
            return base, namespace(base)[name]
    return object, None


def attributes(value: object, count: int | None = None) -> list[tuple[str, object]]:
    """The value's slots, and the first `count` entries of its `__dict__`. Runs none of its code."""
    found = dict(_slots(value))
    for base in bases(type(value)):
        descriptor = namespace(base).get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            try:
                pairs = list(islice(dict.items(descriptor.__get__(value)), count))
            except (AttributeError, TypeError, RuntimeError):
                break
            found.update(pair for pair in pairs if type(pair[0]) is str)
            break
    return list(found.items())


def _slots(value: object) -> Iterator[tuple[str, object]]:
    for base in reversed(bases(type(value))):
        if "__slots__" not in namespace(base):
            continue
        for name, descriptor in list(namespace(base).items()):
            if type(descriptor) is MemberDescriptorType:
                try:
                    yield name, descriptor.__get__(value)
                except (AttributeError, TypeError):
                    continue


def start_thread(work: Callable[[], None]) -> None:
    """Runs `work` on a thread that the program cannot see. The debugger replaces this function."""
    _thread.start_new_thread(work, ())


def guarded_repr(value: object, convert: Callable[[object], str] = repr) -> str:
    """`convert(value)`, computed in a helper thread. Raises `ReprFailed` if it raises or takes too long."""
    key = (id(type(value)), convert)
    if key in _hung:
        raise ReprFailed(f"{convert.__name__} hangs")
    call = _ReprCall(value, convert)
    try:
        start_thread(call.run)
    except RuntimeError:
        raise ReprFailed(call.failure) from None
    if not call.done.acquire(timeout=REPR_SECONDS) and call.abandon():
        _hung[key] = type(value)
        raise ReprFailed(f"{convert.__name__} hangs")
    if call.text is None:
        raise ReprFailed(call.failure)
    return call.text


def exception_text(error: BaseException) -> str:
    """`Type: message`, then each of the exception's notes on a line."""
    try:
        message = guarded_repr(error, str)[:20_000]
    except ReprFailed as failure:
        message = f"<{failure}>"
    if type(notes := vars(error).get("__notes__")) is list:
        message = "\n".join([message, *(note for note in notes if type(note) is str)])
    return f"{type_name(type(error))}: {message}" if message else type_name(type(error))


class _ReprCall:
    """One call of `repr`, shared between the thread that makes it and the one that waits."""

    def __init__(self, value: object, convert: Callable[[object], str]) -> None:
        self.text: str | None = None
        self.failure = f"{convert.__name__} not run"
        self.done = _thread.allocate_lock()
        self.done.acquire()
        self._value, self._convert = value, convert
        self._context = copy_context()
        # Thread ids are reused, so the helper may not exit while it is being interrupted.
        self._exit_lock = _thread.allocate_lock()
        self._thread_id: int | None = None
        self._abandoned = False

    def run(self) -> None:
        try:
            try:
                with self._exit_lock:
                    if self._abandoned:
                        return
                    self._thread_id = _thread.get_ident()
                self.text = str.__str__(self._context.run(self._convert, self._value))
            finally:
                with self._exit_lock:
                    self._thread_id = self._value = None
        except BaseException as error:
            self.failure = f"{self._convert.__name__} raised {type_name(type(error))}"
        self.done.release()

    def abandon(self) -> bool:
        """Interrupts the call at its next bytecode. Returns False if it was not running."""
        with self._exit_lock:
            self._abandoned = True
            if self._thread_id is None:
                return False
            try:
                import ctypes

                thread = ctypes.c_ulong(self._thread_id)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Abandoned))
            except (ImportError, AttributeError):
                pass  # Without ctypes the thread runs on, but nothing waits for it.
            return True

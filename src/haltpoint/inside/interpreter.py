"""Reaches what has no API in CPython: a thread's recursion counter, a frame's locals, the script's folder.

Each is searched for and checked first. Where the check fails, nothing is ever written.
"""

from __future__ import annotations

import sys
from contextlib import contextmanager
from types import FrameType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_IS_FUNCTION = 0x01
_COUNTS_DOWN = sys.version_info >= (3, 11)
_FRAME_DATA, _STALE_FLAG = 24, 46
"""Offsets in a frame object of 3.11 and 3.12: `f_frame` and `f_fast_as_locals`."""
_CONFIG_BYTES, _TWO_TRUE_INTS, _LOWEST_POINTER = 512, 1 << 32 | 1, 1 << 16
"""For finding the end of a `PyConfig`: what is run (three texts), `sys_path_0`, and two flags."""
_BASE = 8
"""The address at which the views of memory begin, since a buffer cannot begin at 0."""

_had_threading = "threading" in sys.modules
try:
    import ctypes
    from _ctypes import PyObj_FromPtr

    _thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
    _bytes: Any = memoryview((ctypes.c_char * (1 << 60)).from_address(_BASE)).cast("B")
    _words: Any = _bytes.cast("Q")
except (ImportError, AttributeError, OverflowError, ValueError):  # no ctypes, not CPython, or 32 bits
    _bytes = _words = None
if not _had_threading:  # Later releases of 3.13 import it for ctypes. Hosts wait for the program's own.
    sys.modules.pop("threading", None)

FREE_THREADED = "t" in getattr(sys, "abiflags", "") or "free-threading" in sys.version
HAS_MEMORY = _bytes is not None and not FREE_THREADED
"""A free-threaded build lays objects out otherwise, and other threads could free what we read."""


def memory_at(address: int, size: int) -> Any:
    """A live view. This and the next two need `HAS_MEMORY`."""
    return _bytes[address - _BASE : address - _BASE + size]


def word_at(address: int) -> Any:
    return _words[(address - _BASE) >> 3]


def object_at(address: int) -> Any:
    return PyObj_FromPtr(address)


def replace_script_folder(old: str, new: str) -> None:
    """Python 3.13 keeps its own copy of `sys.path[0]`, to say when a file there hides a library's module."""
    if sys.version_info < (3, 13) or not HAS_MEMORY or not hasattr(ctypes.pythonapi, "_Py_GetConfig"):
        return
    config = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("_Py_GetConfig", ctypes.pythonapi))()
    for field in range(config + 24, config + _CONFIG_BYTES, 8):
        command, module, script, folder, flags = (word_at(field + 8 * step) for step in range(-3, 2))
        if (command, module, flags) == (0, 0, _TWO_TRUE_INTS) and min(script, folder) > _LOWEST_POINTER:
            if ctypes.wstring_at(folder) == old:
                text = ctypes.create_unicode_buffer(new)
                allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
                size = ctypes.sizeof(text)
                if copy := allocate(("PyMem_RawMalloc", ctypes.pythonapi))(size):  # Python frees it.
                    memory_at(copy, size)[:] = bytes(text)
                    memory_at(field, 8).cast("Q")[0] = copy
            return


def _thread_ints() -> Any:
    start = _thread_state() - _BASE
    return _bytes[start : start + 96].cast("i")


def _find_counter() -> int | None:
    """The index of the int in a thread's state that moves by one with each Python frame."""

    def sample(depth: int) -> list[list[int]]:
        return [ints.tolist(), *(sample(depth - 1) if depth else ())]

    ints, step = _thread_ints(), -1 if _COUNTS_DOWN else 1
    for index, values in enumerate(zip(*sample(3))):
        is_counter = values == tuple(values[0] + step * n for n in range(4))
        if is_counter and (not _COUNTS_DOWN or ints[index + 1 : index + 2].tolist() == [_get_limit()]):
            return index
    return None


_get_limit = sys.getrecursionlimit
_COUNTER = None if _bytes is None else _find_counter()


class StackMargin:
    """Lets the thread that makes it go `size` frames past the recursion limit."""

    def __init__(self, size: int) -> None:
        self.size = 0 if _COUNTER is None else size
        self.counter: Any = [0, 0] if _COUNTER is None else _thread_ints()[_COUNTER : _COUNTER + 2]
        """From 3.11 on, the frames that remain and the thread's own limit. Before, the depth."""
        self._is_taken = False

    def take(self) -> None:
        """Takes the margin, unless it is held. From 3.11 on, `sys.setrecursionlimit` takes it away."""
        self._set(self.size)

    def give_back(self) -> None:
        self._set(0)

    def _set(self, size: int) -> None:
        if _COUNTS_DOWN and self.size:
            # The depth is the difference of the two, which greenlet saves: every stack gets the margin.
            change = _get_limit() + size - self.counter[1]
            self.counter[0] += change
            self.counter[1] += change
        elif self._is_taken != bool(size):
            self.counter[0] += -self.size if size else self.size
        self._is_taken = bool(size)

    def room(self) -> int:
        """How many more frames the caller could call without the margin. Negative if it is past the limit."""
        if not self.size:
            return sys.maxsize
        limit = _get_limit()
        depth: int = self.counter[1] - self.counter[0] if _COUNTS_DOWN else self.counter[0] + self.size
        return limit - depth + 1


def _find_locals_slot() -> int | None:
    """The index of `f_locals` among the words of a frame's data. It follows the globals and the builtins."""
    frame = sys._getframe()
    flag = id(frame) + _STALE_FLAG - _BASE
    before, names, after = _bytes[flag], frame.f_locals, _bytes[flag]
    wanted = [id(frame.f_globals), id(frame.f_builtins), id(names)]
    start = (_words[(id(frame) + _FRAME_DATA - _BASE) >> 3] - _BASE) >> 3
    words = _words[start : start + 8].tolist()
    names.clear()
    del frame
    found = [index + 2 for index in range(6) if words[index : index + 3] == wanted]
    if not found or after != 1 or (before and not sys.gettrace()):
        return None
    _bytes[flag] = 0
    return found[0]


_HAS_SLOT = _bytes is not None and (3, 11) <= sys.version_info < (3, 13)
_LOCALS = _find_locals_slot() if _HAS_SLOT else None
if _LOCALS is not None:
    _SLOT = _LOCALS - (_BASE >> 3)
    _locals_to_fast = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)(
        ("PyFrame_LocalsToFast", ctypes.pythonapi)
    )


def read_locals(frame: FrameType) -> Any:
    """A frame's variables, to read only.

    On 3.11 and 3.12, `frame.f_locals` refreshes the dict that the program got from `locals()`, keeps the
    values alive, and makes a tracer write them back over another thread's changes. This does none of that.
    """
    if _LOCALS is None:
        return frame.f_locals
    if not frame.f_code.co_flags & _IS_FUNCTION:
        if "__class__" not in frame.f_code.co_cellvars:
            return frame.f_locals
        # `f_locals` would put that cell, which is still empty, in place of the class's own `__class__`.
        return PyObj_FromPtr(_words[(word_at(id(frame) + _FRAME_DATA) >> 3) + _SLOT])
    scratch: dict[str, Any] = {}
    start, address = id(frame) - _BASE, id(scratch)
    data, flag = (start + _FRAME_DATA) >> 3, start + _STALE_FLAG
    # No calls from here on, so no other thread runs. The data moves when the frame ends: keep no address.
    theirs, was_stale = _words[(_words[data] >> 3) + _SLOT], _bytes[flag]
    try:
        _words[(_words[data] >> 3) + _SLOT] = address
        names = frame.f_locals
    finally:
        _words[(_words[data] >> 3) + _SLOT], _bytes[flag] = theirs, was_stale
    if theirs:  # `exec` and debuggers keep names there that are not the code's.
        code, held = frame.f_code, PyObj_FromPtr(theirs)
        own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        if type(held) is dict:
            names.update({name: value for name, value in held.copy().items() if name not in own})
    return names


@contextmanager
def own_locals(frame: FrameType) -> Iterator[None]:
    """Makes `frame.f_locals` a dict of ours for a while, and then writes it to the frame's variables.

    The frame must not run meanwhile. Does nothing except on 3.11 and 3.12.
    """
    if _LOCALS is None or not frame.f_code.co_flags & _IS_FUNCTION:
        yield
        return
    scratch = read_locals(frame)
    data, address = (id(frame) + _FRAME_DATA - _BASE) >> 3, id(scratch)
    theirs = _words[(_words[data] >> 3) + _SLOT]
    try:
        _words[(_words[data] >> 3) + _SLOT] = address
        yield
    finally:
        try:
            _locals_to_fast(frame, 0)
        finally:
            _words[(_words[data] >> 3) + _SLOT] = theirs

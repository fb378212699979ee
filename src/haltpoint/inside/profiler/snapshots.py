"""Sleeps, and then reads where the thread that holds the GIL is, without waiting for the GIL.

A thread gives the GIL up only at calls and at the ends of loops, so by then `x in items` is long past.
No Python code can run without the GIL, but libc can: `makecontext` chains a sleep to a series of
`process_vm_readv` calls, each of which copies the address that the next one reads. A bad address only makes
such a call fail. Each layout is searched for and checked; where that fails, `Snapshots.make` gives None.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..interpreter import HAS_MEMORY, memory_at, object_at, word_at

if HAS_MEMORY:
    import ctypes

_DEPTH, _FRAME_WORDS, _STATE_WORDS = 20, 14, 26
_CONTEXT_BYTES, _STACK_BYTES, _FRAME_DATA, _MAX_REFERENCES = 4608, 1 << 17, 24, 1 << 32
_STEP_BYTES = 128
_SHIMS = ("<interpreter trampoline>", "__init__", "<shim>")
_HAS_DATA = sys.version_info >= (3, 11)


class Position(NamedTuple):
    address: int
    code: CodeType
    offset: int


class Snapshot(NamedTuple):
    thread: int
    """The `get_ident` of the GIL's holder."""
    frames: list[Position]
    """The innermost first."""
    is_whole: bool


def address_of(frame: FrameType) -> int:
    return word_at(id(frame) + _FRAME_DATA) if _HAS_DATA else id(frame)


class Snapshots:
    @classmethod
    def make(cls, gil: int | None) -> Snapshots | None:
        try:
            return cls(gil) if gil and not _has_shadow_stack() else None
        except (AttributeError, OSError, StopIteration, ValueError):
            return None

    def __init__(self, gil: int) -> None:
        self.gil = gil + 8
        """The address of its last holder."""
        self._libc, self._pid = ctypes.PyDLL(None), os.getpid()
        self._swap = ctypes.CDLL(None).swapcontext  # This one lets go of the GIL.
        self._held: list[Any] = []
        self._arrays: dict[int, Any] = {}
        self._find_layout()
        self._link()

    def _array(self, count: int) -> Any:
        """ctypes holds its array types weakly, and the program's collector would find each dropped one."""
        return self._arrays.get(count) or self._arrays.setdefault(count, ctypes.c_uint64 * count)

    def _read(self, address: int, count: int) -> list[int]:
        """Up to `count` words. Fewer if the memory ends."""
        words, long = self._array(count)(), ctypes.c_long
        ends = [self._array(2)(each, 8 * count) for each in (ctypes.addressof(words), address)]
        size = self._libc.process_vm_readv(self._pid, ends[0], long(1), ends[1], long(1), long(0))
        return memoryview(words).cast("B").cast("Q")[: max(size, 0) // 8].tolist()

    def _find_layout(self) -> None:
        state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))()
        own, caller = address_of(sys._getframe()), sys._getframe(1)
        fields = memory_at(state, 8 * _STATE_WORDS).cast("Q").tolist()
        self._ident = fields.index(get_ident())
        if own in fields:
            self._path = [fields.index(own)]
        else:  # A thread's state leads to a record on the C stack, and that to the frame.
            self._path = [7, memory_at(fields[7], 16).cast("Q").tolist().index(own)]
        self._back = self._read(own, _FRAME_WORDS).index(address_of(caller))
        words, code = self._read(address_of(caller), _FRAME_WORDS), caller.f_code
        self._code = words.index(id(code))
        if _HAS_DATA:
            self._base = type(code).__basicsize__
            self._instruction = words.index(id(code) + self._base + caller.f_lasti)
        else:
            self._instruction = 13 if sys.version_info < (3, 10) else 12
            if self._offset(words) != caller.f_lasti:
                raise ValueError

    def _offset(self, words: list[int]) -> int:
        if _HAS_DATA:
            return words[self._instruction] - words[self._code] - self._base
        offset = ctypes.c_int32(words[self._instruction]).value
        return offset if sys.version_info < (3, 10) else 2 * offset

    def _link(self) -> None:
        """Each step has a row for what it reads. One word of it goes to the next step's address instead."""
        steps = [(2, 0), (_STATE_WORDS, self._path[0]), *((2, each) for each in self._path[1:])]
        self._first_frame = len(steps)
        steps += [(_FRAME_WORDS, self._back)] * _DEPTH
        self._row = row = _STATE_WORDS + 2
        self._rows = (ctypes.c_uint64 * (row * (len(steps) + 1)))()
        self._pause = (ctypes.c_long * 2)()
        self._home = ctypes.create_string_buffer(_CONTEXT_BYTES)
        self._stack, self._top = ctypes.create_string_buffer(_STACK_BYTES), _STACK_BYTES
        # The last step zeroes the switch interval (see `turns`), so that we have the GIL at once.
        # Otherwise a long call that began meanwhile would be charged to the line that was read.
        self._held.append(zero := ctypes.c_uint64())
        self._hurry = (ctypes.c_uint64 * 4)(self.gil - 8, 0, ctypes.addressof(zero), 8)
        at = ctypes.addressof(self._hurry)
        following = self._context(self._home, self._libc.process_vm_readv, self._pid, at, 1, at + 16, 1, 0)
        for number, (count, lead) in reversed(list(enumerate(steps))):
            source = ctypes.addressof(self._rows) + 8 * row * number  # A row starts with an `iovec`.
            self._rows[row * number + 1], start = 8 * count, source + 16
            parts = (start, 8 * lead, source + 8 * row, 8, start + 8 * lead + 8, 8 * (count - lead - 1))
            self._held.append(targets := (ctypes.c_uint64 * 6)(*parts))
            arguments = (self._pid, ctypes.addressof(targets), 3, source, 1, 0)
            following = self._context(following, self._libc.process_vm_readv, *arguments)
        self._rows[0] = self.gil
        self._blank = bytes(self._rows)
        self._view: Any = memoryview(self._rows).cast("B")
        self._start = self._context(following, self._libc.nanosleep, ctypes.addressof(self._pause), 0)
        self._tops: Any = memoryview(self._stack).cast("B")[self._top - _STEP_BYTES :]
        self._unused_tops = bytes(self._tops)

    def _context(self, following: Any, function: Any, *arguments: int) -> Any:
        """The steps share a stack. Each begins below the next, so it overwrites only those that have run."""
        context = (ctypes.c_uint64 * (_CONTEXT_BYTES // 8))()
        if self._libc.getcontext(context):
            raise OSError
        self._top -= _STEP_BYTES
        context[1], context[2], context[4] = (
            ctypes.addressof(following),
            ctypes.addressof(self._stack),
            self._top,
        )
        self._libc.makecontext(context, function, len(arguments), *map(ctypes.c_uint64, arguments))
        self._held.append(context)
        return context

    def hurry(self, is_wanted: bool) -> None:
        self._hurry[1] = 8 * is_wanted

    def sleep(self, seconds: float) -> None:
        """Only for the thread that made this object, whose signal mask the steps carry."""
        self._view[:], self._tops[:] = self._blank, self._unused_tops
        self._pause[:] = list(divmod(int(seconds * 1e9), 10**9))
        self._swap(self._home, self._start)

    def taken(self, known: dict[int, CodeType]) -> Snapshot | None:
        """What the last sleep ended in. None if the GIL was free. `known` holds some live code, by its id."""
        rows, row = self._view.cast("Q"), self._row
        if rows[3] & 0xFFFFFFFF != 1:
            return None
        thread, frames = rows[row + 2 + self._ident], list[Position]()
        for start in range(row * self._first_frame, row * (self._first_frame + _DEPTH), row):
            if not rows[start]:
                return Snapshot(thread, frames, True)
            words = rows[start + 2 : start + 2 + _FRAME_WORDS]
            if (address := words[self._code]) == id(None):
                continue
            if (code := known.get(address) or self._live_code(address)) is None:
                break
            known[address] = code
            if code.co_filename not in _SHIMS:
                frames.append(Position(rows[start], code, self._offset(words)))
        return Snapshot(thread, frames, False)

    def _live_code(self, address: int) -> CodeType | None:
        """Freeing an object leaves 0 or an address in place of its count of references."""
        head = self._read(address, 2)
        if len(head) == 2 and head[1] == id(CodeType) and 0 < head[0] < _MAX_REFERENCES:
            code: CodeType = object_at(address)
            return code
        return None


def _has_shadow_stack() -> bool:
    """A shadow stack forbids reusing a context."""
    with open("/proc/self/status", "rb") as file:
        return any(line.startswith(b"x86_Thread_features:") and b"shstk" in line for line in file)

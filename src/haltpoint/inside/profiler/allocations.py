"""Drives tracemalloc, which can be paused here without losing what it has traced.

While paused, new blocks of up to 512 bytes go untraced. Larger ones reach tracemalloc through the raw
allocator, and every release is still seen. A program that asks for tracemalloc itself is given it.
"""

from __future__ import annotations

import _tracemalloc
import sys
from collections.abc import Callable
from gc import get_referents, is_tracked
from typing import Any

from .. import guarded
from ..interpreter import HAS_MEMORY, word_at
from . import subinterpreters

Stack = tuple[tuple[str, int], ...]
"""Files and lines, the innermost first."""
FRAMES, SMALL_BYTES = 40, 512
_RAW, _DOMAINS = 0, (1, 2)  # PYMEM_DOMAIN_RAW; PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ
_CONTEXT, _FREE = 0, 4  # in a PyMemAllocatorEx

_real: dict[str, Any] = dict(vars(_tracemalloc))
is_tracing, traced_bytes, own_bytes = (
    _real[name] for name in ("is_tracing", "get_traced_memory", "get_tracemalloc_memory")
)
traces: Callable[[], list[tuple[int, int, Stack, int]]] = _real["_get_traces"]
_stack_of_object: Callable[[object], Stack | None] = _real["_get_object_traceback"]
_WHEN_OFF: dict[str, Callable[[], object]] = {
    "is_tracing": bool,
    "get_traced_memory": lambda: (0, 0),
    "get_traceback_limit": lambda: 1,
    "_get_traces": list,
    **dict.fromkeys(("stop", "clear_traces", "reset_peak", "_get_object_traceback", "start"), lambda: None),
}

_stack_at: Any = None
if HAS_MEMORY:
    import ctypes

    _Allocator = ctypes.c_void_p * 5
    _get, _set = (
        ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)((f"PyMem_{verb}Allocator", ctypes.pythonapi))
        for verb in ("Get", "Set")
    )
    if hasattr(ctypes.pythonapi, "_PyTraceMalloc_GetTraceback"):
        _stack_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_uint, ctypes.c_size_t)(
            ("_PyTraceMalloc_GetTraceback", ctypes.pythonapi)
        )

_ITEMS = {
    "builtins.list": (0, 24),
    "builtins.dict": (0, 32),
    "builtins.set": (0, 40),
    "builtins.bytearray": (0, 24),
    "array.array": (0, 24),
    "numpy.ndarray": (389047, 16),
}
"""tracemalloc's domain for the block that holds a container's items, and where the container points to it."""
_HEAP_TYPE, _MANAGED_DICT = 1 << 9, 1 << 4
_flags = vars(type)["__flags__"].__get__


class Origins:
    """Finds the stacks that allocated an object and its items."""

    def __init__(self) -> None:
        self._layouts: dict[int, tuple[bool, tuple[int, int] | None, Any]] = {}

    def _layout(self, kind: type) -> tuple[bool, tuple[int, int] | None, Any]:
        items, measure = None, object.__sizeof__
        for base in reversed(guarded.bases(kind) or ()):  # A native class has none until it is first used.
            name = guarded.full_name(base)
            is_native = not _flags(base) & _HEAP_TYPE or name == "array.array"
            if is_native and (name in _ITEMS or name in ("builtins.str", "builtins.bytes")):
                items, measure = _ITEMS.get(name), guarded.namespace(base).get("__sizeof__", measure)
        # Python 3.11 looks for such an instance at the wrong address.
        is_shifted = sys.version_info[:2] == (3, 11) and _flags(kind) & _MANAGED_DICT
        return bool(_stack_at and is_shifted), _stack_at and items, measure

    def _layout_of(self, kind: type) -> tuple[bool, tuple[int, int] | None, Any]:
        return self._layouts.get(id(kind)) or self._layouts.setdefault(id(kind), self._layout(kind))

    def of_itself(self, value: object) -> Stack | None:
        is_shifted = self._layout_of(type(value))[0]
        return _stack_at(0, id(value) - 32) if is_shifted else _stack_of_object(value)

    def of(self, value: object) -> list[tuple[Stack, int]]:
        """Each traced block's stack, and roughly its size."""
        _, items, measure = self._layout_of(type(value))
        own = self.of_itself(value)
        if not items:
            return [(own, measure(value) + _overhead(value))] if own else []
        found = [(own, 64)] if own else []
        if held := _stack_at(items[0], word_at(id(value) + items[1])):
            found.append((held, max(measure(value) - 40, 0)))
        return found


def _overhead(value: object) -> int:
    """The headers before an object, and the values of its attributes."""
    if _flags(type(value)) & _MANAGED_DICT:
        return 40 + 8 * len(get_referents(value))
    return 16 if is_tracked(value) else 0


def _allocators(domains: tuple[int, ...] = _DOMAINS) -> list[Any]:
    found = [_Allocator() for _ in domains] if HAS_MEMORY else []
    for domain, allocator in zip(domains, found):
        _get(domain, allocator)
    return found


class Tracer:
    def __init__(self, before_handover: Callable[[], None]) -> None:
        self.is_ours = self.can_pause = self.is_paused = False
        self._before_handover = before_handover
        self._standins = {name: self._standin(name) for name in _WHEN_OFF}

    def start(self) -> None:
        if is_tracing():
            return
        self._paused, self._raw = _allocators(), _allocators((_RAW,))
        _real["start"](FRAMES)
        self.is_ours, self._hooked = True, _allocators()
        _replace(_real, self._standins)
        # Python's own allocator ignores its context, so it can share tracemalloc's. A debugging one does not.
        has_lock = "t" not in getattr(sys, "abiflags", "")
        self.can_pause = has_lock and HAS_MEMORY and not any(each[_CONTEXT] for each in self._paused)
        for paused, hooked in zip(self._paused, self._hooked):
            paused[_CONTEXT], paused[_FREE] = hooked[_CONTEXT], hooked[_FREE]
        self.pause(True)
        sees_large = _stack_of_object(bytes(SMALL_BYTES * 2)) is not None
        self.pause(False)
        self.can_pause &= sees_large
        if subinterpreters.starters:
            self.leave_raw_allocator()

    @property
    def can_sample(self) -> bool:
        """Whether a pause misses only the small blocks."""
        return self.can_pause and not subinterpreters.starters

    def leave_raw_allocator(self) -> None:
        """Traces only what is allocated with the GIL held."""
        if not HAS_MEMORY:
            self.stop()
        elif self.is_ours:
            plain, hooked = self._raw[0], _allocators((_RAW,))[0]
            if not plain[_CONTEXT]:  # The hook for releases takes no GIL, so it can stay.
                plain[_CONTEXT], plain[_FREE] = hooked[_CONTEXT], hooked[_FREE]
            _set(_RAW, plain)

    def pause(self, is_paused: bool) -> None:
        if not self.can_pause or is_paused == self.is_paused:
            return
        if [each[_FREE] for each in _allocators()] != [each[_FREE] for each in self._hooked]:
            self.can_pause = False  # Native code has put in an allocator of its own.
            return
        self.is_paused = is_paused
        for domain, allocator in zip(_DOMAINS, self._paused if is_paused else self._hooked):
            _set(domain, allocator)

    def reset_peak(self) -> None:
        if self.is_ours:
            _real["reset_peak"]()

    def stop(self) -> None:
        if self.is_ours:
            self.is_ours = self.can_pause = self.is_paused = False
            _real["stop"]()
            _replace(self._standins, _real)

    def _standin(self, name: str) -> Callable[..., object]:
        """Answers the program as if nothing were traced."""

        def standin(*arguments: object) -> object:
            if self.is_ours and name == "start":
                self._before_handover()
            return _WHEN_OFF[name]() if self.is_ours else _real[name](*arguments)

        return standin


def _replace(old: dict[str, Any], new: dict[str, Any]) -> None:
    for module in (_tracemalloc, sys.modules.get("tracemalloc")):
        names = getattr(module, "__dict__", {})
        names.update({name: new[name] for name in _WHEN_OFF if names.get(name) is old[name]})

"""Keeps the meters from harming a program that starts subinterpreters.

`sys._current_frames` corrupts the heap while one runs, so the meters then pause. Before Python 3.12,
tracemalloc's hook on the raw allocator deadlocks as one starts, and nothing announces that start. So the
native modules that could start one are looked for as they load.
"""

from __future__ import annotations

import _imp
import contextlib
import sys
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from os import O_RDONLY, SEEK_SET, close, fstat, lseek, read
from os import open as open_file
from typing import Any

from ..interpreter import HAS_MEMORY

if HAS_MEMORY:
    import ctypes

    _newest, _main = (
        ctypes.PYFUNCTYPE(ctypes.c_void_p)((f"PyInterpreterState_{name}", ctypes.pythonapi))
        for name in ("Head", "Main")
    )

_SYMBOL, _BUILT_IN = b"Py_NewInterpreter", ("_xxsubinterpreters", "_testcapi")
_CHUNK_BYTES, _END_BYTES = 32 << 10, 2 << 20
"""A library names what it imports near its start, or near its end once `patchelf` has been at it."""
_BINARY = 0x8000 if sys.platform == "win32" else 0

starters: list[str] = []
"""The loaded modules that can start a subinterpreter, on a Python whose tracemalloc would then hang."""
_listeners: list[Callable[[], None]] = []


def exist() -> bool:
    return HAS_MEMORY and bool(_newest() != _main())


def watch_for_starters(on_found: Callable[[], None]) -> None:
    """Fills `starters`. `on_found` replaces any earlier one, and is called before a new starter loads."""
    if sys.version_info >= (3, 12):
        return
    if not _listeners:
        for name, module in list(sys.modules.items()):
            loader = vars(module).get("__loader__") if type(module) is type(sys) else None
            if name in _BUILT_IN or (type(loader) is ExtensionFileLoader and _can_start(loader.path)):
                starters.append(name)
        ExtensionFileLoader.create_module = _BeforeLoading()  # type: ignore[method-assign, assignment]
        if set(_BUILT_IN) & set(sys.builtin_module_names):
            _imp.create_builtin = _create_builtin
    _listeners[:] = [on_found]


def _found(name: str) -> None:
    starters.append(name)
    _listeners[0]()


class _BeforeLoading:
    """Acts as the method is looked up, so that no frame of ours is under the module as it loads."""

    def __init__(self) -> None:
        self._method = vars(ExtensionFileLoader)["create_module"]

    def __get__(self, loader: Any, owner: Any = None) -> Any:
        if not starters and type(path := getattr(loader, "path", None)) is str and _can_start(path):
            _found(loader.name)
        return self._method.__get__(loader, owner)


def _create_builtin(spec: Any, /, create: Any = _imp.create_builtin) -> Any:
    if not starters and spec.name in _BUILT_IN:
        _found(spec.name)
    return create(spec)


def _can_start(library: str) -> bool:
    with contextlib.suppress(OSError):
        file = open_file(library, O_RDONLY | _BINARY)
        try:
            size = fstat(file).st_size
            for start in range(0, size, _CHUNK_BYTES):
                if not _END_BYTES < start < size - _END_BYTES:
                    lseek(file, start, SEEK_SET)
                    if _SYMBOL in read(file, _CHUNK_BYTES + len(_SYMBOL)):
                        return True
        finally:
            close(file)
    return False

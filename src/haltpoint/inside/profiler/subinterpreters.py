"""`sys._current_frames` corrupts the heap while a subinterpreter runs, so the meters then pause."""

from __future__ import annotations

from ..interpreter import HAS_MEMORY

if HAS_MEMORY:
    import ctypes

    _newest, _main = (
        ctypes.PYFUNCTYPE(ctypes.c_void_p)((f"PyInterpreterState_{name}", ctypes.pythonapi))
        for name in ("Head", "Main")
    )


def exist() -> bool:
    return HAS_MEMORY and bool(_newest() != _main())

"""Keeps the garbage collector from going through a host's modules again and again as they are loaded."""

from __future__ import annotations

import gc


class Paused:
    """For a process whose program has yet to begin. What is made within counts as old from then on."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *error: object) -> None:
        if not self._was_enabled:
            return
        if hasattr(gc, "freeze") and not gc.get_freeze_count():  # PyPy has none.
            gc.freeze()
            gc.unfreeze()
        gc.enable()

"""Builds each of pydevd's 250 classes of DAP message when it is first used. A session needs about 40."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Any

MODULE = "_pydevd_bundle._debug_adapter.pydevd_schema"
_build_class = builtins.__build_class__


class LaterClass:
    """Takes the place of `__build_class__`, and then of the class, which pydevd only calls and compares."""

    def __init__(self, body: Callable[[], None], name: str, *bases: type) -> None:
        self.__name__ = name
        self._build = functools.partial(_build_class, body, name, *bases)
        self._built: list[type] = []

    def _class(self) -> Any:
        if not self._built:
            self._built.append(self._build())
        return self._built[0]  # Two threads may have built one each.

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._class()(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._class(), name)

    def __eq__(self, other: object) -> bool:
        return other is self or (bool(self._built) and other is self._built[0])

    def __hash__(self) -> int:
        return hash(self._class())

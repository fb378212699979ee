"""Digests of whole values. A debugger's text is cut, and not always alike, so it cannot show a change."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

MAX_PARTS = 1000
MAX_BYTES = 1 << 20

Split = Callable[[Any, bool], "tuple[object, Iterable[Any]]"]
"""Gives a value's own state and its members. It is told whether the value is the variable itself."""


class TooLarge(Exception):
    """Only the start of a value can be read in reasonable time."""


def digest(value: Any, split: Split) -> tuple[str, bool]:
    """A value's digest, and whether that covers all of it."""
    state, left = hashlib.sha256(), MAX_PARTS

    def add(part: Any, is_top: bool) -> None:
        nonlocal left
        left -= 1
        if left < 0:
            raise TooLarge
        own, members = split(part, is_top)
        state.update(own if isinstance(own, bytes) else ascii(own).encode())
        for member in members:
            add(member, False)
        state.update(b";")

    try:
        add(value, True)
    except (TooLarge, RecursionError):
        return state.hexdigest(), False
    return state.hexdigest(), True


def owns_target(type_name: str) -> bool:
    """Whether a pointer is a Rust reference or Box, whose target is part of the value."""
    return type_name.startswith(("&", "alloc::boxed::Box<"))

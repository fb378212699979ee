"""The number that CPython keeps in each dict up to 3.12, and changes with every change to the dict."""

from __future__ import annotations

import sys
from typing import Any

from ..interpreter import HAS_MEMORY, memory_at

_OFFSET = 24  # after the object's header and its length


def _is_kept() -> bool:
    if sys.version_info >= (3, 13) or not HAS_MEMORY or object.__basicsize__ != 16:
        return False
    sample = {"a": 1}
    version = memory_at(id(sample) + _OFFSET, 8)
    before = version.tobytes()
    is_steady = sample["a"] == 1 and version == before
    sample["a"] = 2
    return bool(is_steady and version != before)


_IS_KEPT = _is_kept()


def version_of(value: Any) -> Any:
    """A live view of a plain dict's version, which is valid while the dict is held; or None."""
    return memory_at(id(value) + _OFFSET, 8) if _IS_KEPT and type(value) is dict else None

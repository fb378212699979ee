"""Parsing JSON from other programs, with limits on its depth and its number of values."""

import gc
import json
import re
from typing import Any

from haltpoint.core.errors import OverLimit

MAX_DEPTH = 200
MAX_VALUES = 5_000_000
"""Keys count too. Two bytes of text can become 200 of memory, so a limit on bytes is not enough."""

_DECODER = json.JSONDecoder(strict=False)
_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)


def loads(text: str) -> Any:
    """The text's value. Raises `ValueError` if it is not JSON, or `OverLimit`, worded to follow a noun."""
    if len(text) > MAX_VALUES and _count_punctuation(text) > MAX_VALUES and _has_too_many(text):
        raise OverLimit(f"of more than {MAX_VALUES:,} values")
    # JSON has no cycles, yet a large value would have the collector search all of it again and again.
    is_collecting = gc.isenabled()
    gc.disable()
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        pass
    else:
        if text.count("{") + text.count("[") <= MAX_DEPTH or depth(value) <= MAX_DEPTH:
            return value
    finally:
        if is_collecting:
            gc.enable()
    raise OverLimit(f"nested more than {MAX_DEPTH} deep")


def depth(value: Any) -> int:
    """How deeply lists and dicts are nested in the value."""
    count, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        count += 1
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
    return count


def _count_punctuation(text: str) -> int:
    return sum(map(text.count, ",:[{"))


def _has_too_many(text: str) -> bool:
    """Whether there are too many values, when punctuation inside strings is not counted."""
    bare, strings = _STRING.subn("", text, count=MAX_VALUES + 1)
    return max(strings, _count_punctuation(bare)) > MAX_VALUES

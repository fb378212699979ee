"""Replaces the credentials in texts, values and data with `MASK`.

What is masked is remembered, and then masked under any name: see `remembered.py`.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from . import remembered
from .secret_names import HINT, compiled
from .secret_names import always_holds_secret as always_holds_secret
from .secret_names import flag_name as flag_name
from .secret_names import is_secret as is_secret
from .secret_names import may_hold_secret as may_hold_secret
from .secret_search import BARE, NO_STRING, OPENING, PLACEHOLDER, recognised

MASK = "[masked]"
MAX_DEPTH = 250
_SHORT_CHARS = 200
_WRAPPERS = r"(?:\([\w *:]{1,60}\) ?)?(?:[\w:.]{1,60}\(){0,3}"
_QUOTED = r"""(['"])((?:(?!\1)[^\\]|\\.)*)\1?"""


def spans(text: str) -> list[tuple[int, int]]:
    """Where the secrets are, as ordered (start, end) pairs that do not touch."""
    found = recognised(text)
    secrets = remembered.current()
    for pattern, name in list(secrets.expected.items()) if secrets is not None else ():
        found += [match.span(1) for match in re.finditer(pattern, text) if is_secret(name, match[1])]
    for start, end in found:
        # In source, `password=given_value` names a variable, which must stay readable elsewhere.
        if text[start - 1] != "=" or not compiled(r"[A-Za-z]*[_.][A-Za-z_.]*").fullmatch(text, start, end):
            remember(text[start:end])
    merged: list[tuple[int, int]] = []
    for start, end in sorted((*found, *(secrets.spans(text) if secrets else ()))):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif text[start:end] not in ("", MASK):
            merged.append((start, end))
    return merged


def remember(secret: str) -> None:
    """Has a value masked wherever it appears from now on."""
    if MASK not in secret and not compiled(PLACEHOLDER).fullmatch(secret):
        remembered.remember(secret)
        if credential := compiled(r"(?i)(?:bearer|basic|token) (\S+)").fullmatch(secret):
            remembered.remember(credential[1])


def mask(text: str) -> str:
    """The text with each secret replaced by `MASK`."""
    if type(text) is str and len(text) <= _SHORT_CHARS and _is_plain(text):
        secrets = remembered.current()
        if secrets is None or not (secrets or secrets.expected):
            return text
    # A mask changes what stands beside its neighbours, which can reveal one more secret.
    for _ in range(4):
        found = spans(text)
        if not found:
            break
        text = cover(text, found)
    return text


@lru_cache(maxsize=1024)
def _is_plain(text: str) -> bool:
    """Most of a reply's keys and values were in the last one too."""
    return not compiled(HINT).search(text.lower())


def mask_in_place(text: str) -> str:
    """The text masked without changing its length, so that offsets into it still hold."""
    parts: list[str] = []
    position = 0
    for start, end in spans(text):
        parts += (text[position:start], MASK.ljust(end - start, "*")[: end - start])
        position = end
    return "".join(parts) + text[position:]


def cover(text: str, found: list[tuple[int, int]]) -> str:
    """The text with `MASK` in place of each span that starts within it."""
    parts: list[str] = []
    position = 0
    for start, end in found:
        if start < len(text):
            parts += (text[position:start], MASK)
            position = end
    return "".join(parts) + text[position:]


def mask_value(name: str, value_text: str) -> str:
    """A debugger's rendering of a value, masked. `name` is a variable, an expression or a quoted key."""
    if not may_hold_secret(name):
        return mask(value_text)
    opening = compiled(_WRAPPERS + OPENING).match(value_text)
    if compiled(r"(?:\w+\[\d+\] )?[\[(]b?['\"]").match(value_text):
        found = [match.span(2) for match in compiled(_QUOTED).finditer(value_text, 0, 100_000)]
    elif opening:
        # Some debuggers do not escape the quotes within a string.
        end = value_text.rfind(opening[1], opening.end())
        cut_short = end < 0 or not compiled(r"[).… ]*(?:\(\d+ \w+\))?").fullmatch(
            value_text, end + len(opening[1])
        )
        found = [(opening.end(), len(value_text) if cut_short else end)]
    elif compiled(BARE).fullmatch(value_text) and not compiled(NO_STRING).fullmatch(value_text):
        found = [(0, len(value_text))]
    else:
        found = []
    found = [(start, end) for start, end in found if is_secret(name, value_text[start:end])]
    for start, end in found:
        remember(value_text[start:end] + ("…" if value_text.startswith(("…", "..."), end + 1) else ""))
    return mask(cover(value_text, found))


def mask_data(data: Any, name: str = "", depth: int = 0) -> Any:
    """A deep copy of JSON-like data with every string masked. `name` is the key that it stands under."""
    if isinstance(data, str):
        if name and is_secret(name, data):
            remember(data)
            return MASK
        secrets = remembered.current()
        return MASK if secrets and name == "value" and secrets.is_word(data) else mask(data)
    if depth >= MAX_DEPTH and isinstance(data, (list, tuple, dict)):
        return MASK
    if isinstance(data, (list, tuple)):
        names = (flag_name(before) or name for before in (None, *data))
        return [mask_data(item, item_name, depth + 1) for item, item_name in zip(data, names)]
    if not isinstance(data, dict):
        return data
    label = data.get("name") or data.get("expression")
    copy: dict[Any, Any] = {}
    for key, item in data.items():
        is_text = isinstance(key, str)
        shown = mask(key) if is_text else key
        if shown != key and shown in copy:
            shown = f"{shown} {len(copy)}"
        if key in ("value", "result") and isinstance(label, str) and isinstance(item, str):
            copy[shown] = mask_value(label, item)
        else:
            copy[shown] = mask_data(item, key if is_text else "", depth + 1)
    return copy


class _MayHoldSecret(Exception):
    pass


def _plain_copy(data: Any, depth: int) -> Any:
    """A deep copy of data in which no key or text hints at a secret, as is usual. It is quick to make."""
    kind = type(data)
    if kind is str:
        if len(data) <= _SHORT_CHARS and _is_plain(data):
            return data
    elif kind is int or kind is bool or kind is float or data is None:
        return data
    elif kind is dict and depth < MAX_DEPTH:
        return {_plain_copy(key, MAX_DEPTH): _plain_copy(item, depth + 1) for key, item in data.items()}
    elif kind is list and depth < MAX_DEPTH:
        return [_plain_copy(item, depth + 1) for item in data]
    raise _MayHoldSecret


def mask_all(data: Any) -> Any:
    """As `mask_data`, and also masks a value that comes before the name which shows it to be a secret."""
    secrets = remembered.current()
    known = len(secrets or ())
    if not known and not (secrets is not None and secrets.expected):
        with suppress(_MayHoldSecret):
            return _plain_copy(data, 0)
    masked = mask_data(data)
    return masked if len(secrets or ()) == known else mask_data(masked)
